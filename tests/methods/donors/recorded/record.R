# Records impute.knn on a generated table. Run in this folder: Rscript record.R
# The files here come from impute 1.72.
library(impute)
record <- function(x, name) write.csv(x, paste0(name, ".csv"), row.names = FALSE, na = "")

set.seed(1)
x <- matrix(rnorm(120), 60) %*% matrix(rnorm(16), 2) + matrix(rnorm(480, sd = 0.5), 60)
x <- round(sweep(x, 2, c(1, 2, 5, 1, 3, 1, 1, 4), "*") + 10, 4)
# The first column stays complete, and two rows are set aside: both avoid defects of the package.
x[, -1][runif(420) < 0.25] <- NA
x[c(7, 31), 2:7] <- NA
record(x, "holed")
for (k in c(1, 3, 10)) record(impute.knn(x, k = k, maxp = nrow(x))$data, paste0("knn_", k))
