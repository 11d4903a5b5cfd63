# Solves many small awkward problems, and counts the solutions that could not be certified.
# Usage: Rscript check-solver.R [problems]
library(cellverdict)

awkward_fit <- function(seed) {
  set.seed(seed)
  n <- sample(c(20, 50, 200), 1)
  p <- sample(c(3, 20, 100, 400), 1)
  classes <- factor(rep_len(seq_len(sample(c(2, 2, 3, 4, 9), 1)), n))
  correlation <- sample(c(0, 0.5, 0.999), 1)
  x <- sqrt(1 - correlation) * matrix(rnorm(n * p), n) + sqrt(correlation) * rnorm(n)
  x[, 1] <- x[, 1] + sample(c(0, 1, 10), 1) * as.integer(classes)
  if (runif(1) < 0.3) x[, p] <- x[, 1]
  if (runif(1) < 0.3) x <- x * rep(10^runif(p, -2, 2), each = n)
  if (runif(1) < 0.3) x[abs(x) < quantile(abs(x), 0.7)] <- 0
  suppressWarnings(msgl_fit(
    x, classes,
    sampleWeights = runif(n, 0.1, 1),
    grouping = sample(ceiling(seq_len(p) / sample(c(1, 1, 5, 50), 1))),
    alpha = sample(c(0, 0.1, 0.5, 0.95, 0.999, 1), 1),
    standardize = runif(1) < 0.7, intercept = runif(1) < 0.9, sparse.data = runif(1) < 0.2,
    lambda = sample(c(0.1, 0.01, 1e-4), 1), d = sample(c(3, 20), 1), threads = 1
  ))
}

problems <- as.integer(c(commandArgs(TRUE), 2000)[1])
runs <- t(vapply(seq_len(problems), function(seed) {
  seconds <- system.time(fit <- awkward_fit(seed), gcFirst = FALSE)[["user.self"]]
  c(
    seed = seed, seconds = seconds, models = nmod(fit), uncertified = sum(!fit$converged),
    kkt = max(fit$kkt)
  )
}, double(5)))
cat(sum(runs[, "uncertified"]), "of", sum(runs[, "models"]), "solutions are uncertified\n")
print(utils::head(runs[order(-(runs[, "uncertified"] > 0), -runs[, "seconds"]), ], 12))
