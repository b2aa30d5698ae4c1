# Records one package's fills of generated tables. Run in this folder:
#   Rscript record.R softImpute    (the files here come from 1.4-3)
#   Rscript record.R missMDA       (1.20)
package <- commandArgs(trailingOnly = TRUE)
library(package, character.only = TRUE)
record <- function(x, name) write.csv(x, paste0(name, ".csv"), row.names = FALSE, na = "")

generate <- function(n, p) {
  x <- matrix(rnorm(n * 3), n) %*% matrix(rnorm(3 * p), 3) + matrix(rnorm(n * p, sd = 0.6), n)
  round(sweep(x, 2, runif(p, 0.5, 3), "*") + 2, 3)
}
hide <- function(x) replace(x, matrix(runif(prod(dim(x))) < 0.2, nrow(x)), NA)

set.seed(1)
tall <- hide(generate(40, 8))
wide <- hide(generate(12, 36))
mixed <- as.data.frame(generate(60, 6))
mixed$V2 <- factor(ifelse(mixed$V2 > 2, "yes", "no"))
mixed$V5 <- cut(rank(mixed$V5), 4, labels = c("a", "b", "c", "d"))
mixed <- hide(mixed)
for (name in c("tall", "wide", "mixed")) record(get(name), name)

if (package == "softImpute") {
  soft <- function(x, ...) complete(x, softImpute(x, ...))
  record(soft(tall, rank.max = 3, lambda = 4, type = "svd"), "svd_tall")
  record(soft(tall, rank.max = 2, lambda = 0, type = "svd"), "svd_tall_unshrunk")
  record(soft(wide, rank.max = 5, lambda = 6, type = "svd"), "svd_wide")
  record(soft(tall, rank.max = 7, lambda = 12, thresh = 1e-14, maxit = 10000), "als_tall")
  record(soft(wide, rank.max = 9, lambda = 20, thresh = 1e-14, maxit = 10000), "als_wide")
  scaled <- function(...) {
    complete(tall, softImpute(biScale(tall, ...), rank.max = 3, lambda = 2, type = "svd"))
  }
  record(scaled(), "svd_both")
  record(scaled(row.center = FALSE, row.scale = FALSE), "svd_columns")
  record(scaled(col.center = FALSE, col.scale = FALSE), "svd_rows")
  record(lambda0(tall), "lambda0")
} else {
  record(imputePCA(tall, ncp = 2)$completeObs, "pca_tall")
  record(imputePCA(tall, ncp = 3, method = "EM")$completeObs, "pca_tall_em")
  record(imputePCA(tall, ncp = 2, scale = FALSE)$completeObs, "pca_tall_unscaled")
  record(imputePCA(tall, ncp = 2, coeff.ridge = 0.5)$completeObs, "pca_tall_ridge")
  record(imputePCA(wide, ncp = 3)$completeObs, "pca_wide")
  record(imputeFAMD(mixed, ncp = 2)$completeObs, "famd")
  record(imputeFAMD(mixed, ncp = 2, method = "EM")$completeObs, "famd_em")
}
