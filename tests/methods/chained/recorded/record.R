# Record what mice and Amelia draw on two generated tables. Run in this folder:
#   Rscript record.R mice      (made with mice 3.19.0)
#   Rscript record.R Amelia    (made with Amelia 1.8.1, on the tables that the first call wrote)
package <- commandArgs(trailingOnly = TRUE)
suppressMessages(library(package, character.only = TRUE))
set.seed(1)
runs <- 200

if (package == "mice") {
  n <- 200
  a <- rnorm(n)
  b <- 0.6 * a + 0.8 * rnorm(n)
  odds <- cbind(0, 1.2 * a, 0.5 - b)
  truth <- data.frame(
    a = round(a, 4),
    b = round(50 + 10 * b, 3),
    c = round(exp(0.4 * (a + b) + 0.3 * rnorm(n)), 4),
    d = round(a - b + rnorm(n), 4),
    flag = ifelse(a + rlogis(n) > 0.3, "yes", "no"),
    colour = c("blue", "green", "red")[max.col(odds - log(matrix(rexp(3 * n), n)))],
    grade = cut(1.5 * b + rlogis(n), c(-Inf, -1.5, 0, 1.5, Inf), c("g1", "g2", "g3", "g4"))
  )
  # Gaps are likelier where `a`, which stays complete, is high.
  holed <- truth
  for (name in names(truth)[-1]) holed[runif(n) < plogis(0.7 * a - 1.2), name] <- NA
  write.csv(truth, "truth.csv", row.names = FALSE, quote = FALSE)
  write.csv(holed, "holed.csv", row.names = FALSE, quote = FALSE, na = "")
}
truth <- read.csv("truth.csv")
mixed <- read.csv("holed.csv", stringsAsFactors = TRUE, na.strings = "")
mixed$grade <- as.ordered(mixed$grade)
tables <- list(numbers = mixed[1:4], mixed = mixed)

statistics <- function(filled) {
  found <- c()
  for (name in names(filled)[-1]) {
    gaps <- is.na(mixed[[name]])
    fills <- filled[gaps, name]
    true <- truth[gaps, name]
    if (is.numeric(fills)) {
      more <- c(mean = mean(fills), variance = var(fills), error = sqrt(mean((fills - true)^2)))
    } else {
      more <- c(table(fills) / length(fills), error = mean(as.character(fills) != true))
    }
    found <- c(found, setNames(more, paste(name, names(more))))
  }
  c(found, slope = unname(coef(lm(d ~ a + b, filled))["b"]))
}

summarise <- function(method, table, imputations) {
  values <- sapply(imputations, statistics)
  data.frame(
    method, table, statistic = rownames(values), runs,
    mean = signif(rowMeans(values), 6), sd = signif(apply(values, 1, sd), 6)
  )
}

rows <- list()
if (package == "mice") {
  for (method in c("pmm", "norm", "norm.nob", "cart", "sample")) {
    for (table in names(tables)) {
      labels <- if (method %in% c("cart", "sample")) rep(method, 3) else c("logreg", "polyreg", "polr")
      imputed <- mice(tables[[table]], runs, defaultMethod = c(method, labels), printFlag = FALSE)
      rows <- c(rows, list(summarise(method, table, complete(imputed, "all"))))
    }
  }
} else {
  numbers <- amelia(tables$numbers, runs, p2s = 0)$imputations
  labels <- amelia(mixed, runs, p2s = 0, noms = c("flag", "colour", "grade"))$imputations
  rows <- list(summarise("emb", "numbers", numbers), summarise("emb", "mixed", labels))

  # Amelia reports standardised moments, with columns in order of their number of gaps.
  back <- order(order(colSums(is.na(tables$numbers))))
  for (ridge in c(0, 10)) {
    fit <- amelia(
      tables$numbers, 1, p2s = 0, boot.type = "none", tolerance = 1e-10,
      empri = if (ridge) ridge
    )
    moments <- rbind(fit$mu[back, 1], fit$covMatrices[back, back, 1])
    write.table(moments, sprintf("amelia_ridge_%d.txt", ridge), row.names = FALSE, col.names = FALSE)
  }
}
write.csv(do.call(rbind, rows), paste0(tolower(package), ".csv"), row.names = FALSE, quote = FALSE)
