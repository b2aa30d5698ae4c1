# Record what R fits to the copies in study_copies.csv, pooled by mice (made with mice 3.19.0).
# Run in this folder: Rscript record_models.R
suppressMessages({library(mice); library(survival); library(sandwich); library(splines); library(lme4)
  library(MASS); library(nnet)})
stacked <- droplevels(subset(read.csv("study_copies.csv", stringsAsFactors = TRUE), .imp > 0))
copies <- split(stacked, stacked$.imp)
weighed <- lapply(copies, subset, w > 0)
first <- copies[[1]]

by_mice <- function(fit, tables = copies) {
  found <- summary(pool(as.mira(lapply(tables, fit))), conf.int = TRUE)
  with(found, list(estimate = estimate, std_error = std.error, df = df, low = conf.low, high = conf.high))
}
by_term <- function(fit, covariance = vcov, tables = copies, estimates = coef) {
  fits <- lapply(tables, fit)
  q <- rbind(sapply(fits, estimates))
  u <- rbind(sapply(fits, function(each) diag(as.matrix(covariance(each)))))
  found <- lapply(seq_len(nrow(q)), function(term) pool.scalar(q[term, ], u[term, ]))
  list(estimate = sapply(found, `[[`, "qbar"), std_error = sqrt(sapply(found, `[[`, "t")))
}
# The sandwich of a fit whose rows were kept with it.
robust <- function(fit) vcovCL(fit, type = "HC1")
clustered <- function(fit) vcovCL(fit, fit$site, type = "HC1")
with_sites <- function(fit, d) `$<-`(fit, "site", d$site)
mixed <- function(formula) {
  fit <- function(d) suppressMessages(lmer(formula, d, control = lmerControl(optimizer = "Nelder_Mead")))
  variances <- sapply(copies, function(d) as.data.frame(VarCorr(fit(d)), order = "lower.tri")$vcov)
  list(fixed = by_term(fit, estimates = fixef), variances = rowMeans(variances))
}
knots <- median(first$x)

recorded <- list(
  mean_in_arm = by_mice(function(d) lm(x ~ 1, d, subset = arm == 1)),
  spread_in_arm = as.list(rowMeans(sapply(copies, function(d) with(subset(d, arm == 1),
    c(variance = var(x), setNames(quantile(x, 1:3 / 4), c("q1", "median", "q3"))))))),
  weighted_share = by_term(function(d) with_sites(lm(I(g == "b") ~ 1, d, weights = w), d), clustered, weighed),
  some_rows = by_term(function(d) lm(y ~ x + g, d, subset = x > 0)),
  natural = by_mice(function(d) lm(y ~ sqrt(t) + ns(age, 3) +
    ns(x, knots = knots, Boundary.knots = range(first$x)), d)),
  intercepts = mixed(y ~ arm + t + x + (1 | site)),
  slopes = mixed(y ~ arm * t + x + (1 + t | site)),
  no_variance = mixed(age ~ x + (1 | t)),
  ordinal = by_mice(function(d) polr(factor(grade) ~ x + age + g, d, Hess = TRUE, control = list(reltol = 1e-14, ndeps = rep(1e-5, 7)))),
  clustered_ordinal = by_term(function(d) with_sites(polr(factor(grade) ~ x + arm, d, Hess = TRUE, control = list(reltol = 1e-14)), d),
    clustered, estimates = function(fit) c(coef(fit), fit$zeta)),
  multinomial = by_mice(function(d) multinom(g ~ x + y, d, Hess = TRUE, trace = FALSE, reltol = 1e-14)),
  weighted_cox = by_term(function(d) coxph(Surv(days, died) ~ x + g + strata(arm) + offset(t / 9), d,
    weights = w, robust = TRUE), tables = weighed),
  powers = by_mice(function(d) lm(y ~ age + I(age^2) + x + g, d)),
  large = by_mice(function(d) lm(y ~ x + gdp + I(gdp^2), d)),
  large_logistic = by_mice(function(d) glm(ill ~ x + gdp + I(gdp^2), binomial, d, epsilon = 1e-14)),
  rates = by_mice(function(d) glm(visits ~ x + offset(log(t + 1)), poisson, d, epsilon = 1e-14)),
  spline = by_mice(function(d) coxph(Surv(days, died) ~ bs(x, knots = knots, Boundary.knots = range(first$x)), d)),
  rare = by_mice(function(d) coxph(Surv(days, died) ~ rare + x + strata(arm), d)),
  weighted = by_term(function(d) lm(y ~ x + g, d, weights = w), robust, weighed),
  weighted_logistic = by_term(function(d) glm(ill ~ x, quasibinomial, d, weights = w, epsilon = 1e-14), robust, weighed),
  clustered = by_term(function(d) with_sites(lm(y ~ x + arm, d), d), clustered),
  clustered_cox = by_term(function(d) coxph(Surv(days, died) ~ x + arm, d, cluster = site))
)
jsonlite::write_json(recorded, "models.json", digits = I(10), pretty = TRUE)
