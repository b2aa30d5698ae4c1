# Record what mice computes from the imputations in pooling_tables.csv
# (made with mice 3.19.0). Run in this folder: Rscript record_inference.R
suppressMessages({library(mice); library(survival)})
stacked <- read.csv("pooling_tables.csv", stringsAsFactors = TRUE)
stacked$high <- 1 * (stacked$y > 0)
tables <- split(stacked, stacked$.imp)
linear <- lapply(tables, function(table) lm(y ~ group + x, table))
reduced <- lapply(tables, function(table) lm(y ~ x, table))
logistic <- function(formula) lapply(tables, function(table) glm(formula, binomial, table, epsilon = 1e-15))
cox <- lapply(tables, function(table) coxph(Surv(round(exp(-y / 2), 1), .id %% 4 > 0) ~ x + group, table))

pooled <- function(fits, ...) {
  found <- summary(pool(as.mira(fits)), "all", conf.int = TRUE, ...)
  with(found, list(estimate = estimate, std_error = std.error, df = df, low = conf.low, high = conf.high))
}
test <- function(found) as.list(setNames(found, c("statistic", "df1", "df2", "p_value", "riv")))
share <- function(...) as.list(setNames(pool.r.squared(as.mira(linear), ...), c("estimate", "low", "high", "fmi")))
predicted <- function(fits, n, k) {
  each <- lapply(fits, predict, data.frame(group = "b", x = 1.5), se.fit = TRUE)
  found <- pool.scalar(sapply(each, `[[`, "fit"), sapply(each, `[[`, "se.fit")^2, n = n, k = k)
  with(found, list(estimate = qbar, std_error = sqrt(t), df = df))
}
contrast <- lapply(tables, function(table) lm(y ~ relevel(group, "b") + x, table))
recorded <- list(
  odds_ratios = pooled(logistic(high ~ x), exponentiate = TRUE),
  hazard_ratios = pooled(cox, exponentiate = TRUE),
  contrast = lapply(pooled(contrast), `[`, 3),
  r_squared = share(),
  adjusted_r_squared = share(adjusted = TRUE),
  prediction = predicted(linear, 40, 4),
  logistic_prediction = predicted(logistic(high ~ x), 40, 2),
  ratio_linear = test(D3(as.mira(linear), as.mira(reduced))$result),
  ratio_logistic = test(D3(as.mira(logistic(high ~ x + group)), as.mira(logistic(high ~ x)))$result)
)
jsonlite::write_json(recorded, "inference.json", digits = I(17), auto_unbox = TRUE, pretty = TRUE)
