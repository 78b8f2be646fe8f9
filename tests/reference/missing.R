# Completed data from mice, and its pooling of fits to them.
source("common.R")
suppressMessages(library(mice))
set.seed(4)

n <- 48
z <- round(rnorm(n), 2)
x <- round(0.6 * z + rnorm(n), 2)
g <- factor(sample(c("a", "b", "c"), n, replace = TRUE))
y <- round(1 + x - z + as.integer(g) / 2 + rnorm(n), 2)
gappy <- data.frame(y, x, z, g, w = round(runif(n, 0.5, 3), 1), firm = rep(1:16, 3))
gappy$x[sample(n, 12)] <- NA
gappy$g[sample(n, 7)] <- NA
gappy$y[sample(n, 3)] <- NA
long <- complete(mice(gappy, m = 5, printFlag = FALSE), "long")
long <- save_data(cbind(draw = long$.imp, long[names(gappy)]), "missing")
completed <- split(long, long$draw)

pooled <- function(fit, dfcom = NULL) {
  table <- pool(lapply(completed, fit), dfcom = dfcom)$pooled
  list(
    term = as.character(table$term), estimate = table$estimate, std_error = sqrt(table$t),
    df = table$df, fmi = table$fmi
  )
}
model <- y ~ g + x + z
robust <- \(d, ...) estimatr::lm_robust(model, d, ...)
full <- as.mira(lapply(completed, \(d) lm(model, d)))
joint <- function(smaller, dfcom) {
  null <- lapply(completed, \(d) lm(smaller, d))
  c(mitml::testModels(full$analyses, null, method = "D1", df.com = dfcom)$test[1:4])
}

save_reference(
  list(
    classical = pooled(\(d) lm(model, d)),
    weighted = pooled(\(d) lm(model, d, weights = w)),
    HC1 = pooled(\(d) robust(d, se_type = "HC1"), n - 5),
    normal = suppressWarnings(pooled(\(d) lm(model, d), Inf)),
    # The coefficient of z - x is z's, and that of x is then the sum of the two.
    contrast = pooled(\(d) lm(y ~ g + x + I(z - x), d)),
    D1 = list(g = joint(y ~ x + z, n - 5), slopes = joint(y ~ 1, n - 5)),
    D1_normal = joint(y ~ x + z, NULL),
    rsquared = pool.r.squared(full)[1]
  ),
  "missing", c("mice", "mitml", "estimatr")
)
