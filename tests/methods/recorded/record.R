# Records missForest 1.6.1's errors on a generated table. Run in this folder: Rscript record.R
library(missForest)

set.seed(1)
n <- 200
cause <- rnorm(n)
truth <- data.frame(
  line = round(cause + rnorm(n, sd = 0.4), 3),
  curve = round(cause^2 + rnorm(n, sd = 0.4), 3),
  wave = round(sin(2 * cause) + rnorm(n, sd = 0.3), 3),
  band = cut(cause + rnorm(n, sd = 0.4), c(-Inf, -0.5, 0.5, Inf), c("a", "b", "c"))
)
holed <- prodNA(truth, 0.2)
write.csv(truth, "truth.csv", row.names = FALSE)
write.csv(holed, "holed.csv", row.names = FALSE, na = "")

runs <- t(sapply(1:30, function(seed) {
  set.seed(seed)
  fit <- missForest(holed, variablewise = TRUE)
  c(mixError(fit$ximp, holed, truth), setNames(fit$OOBerror, names(truth)))
}))
write.csv(signif(runs, 5), "missforest.csv", row.names = FALSE)
