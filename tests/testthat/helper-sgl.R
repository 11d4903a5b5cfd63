random_problem <- function(seed, n = 60, p = 30, n_classes = 3) {
  withr::local_seed(seed)
  classes <- factor(rep_len(letters[seq_len(n_classes)], n))
  x <- matrix(rnorm(n * p), n, dimnames = list(paste0("s", 1:n), paste0("f", 1:p))) + rnorm(n)
  x[, 1:4] <- x[, 1:4] + matrix(rnorm(4 * n_classes), n_classes)[classes, ]
  list(x = x, classes = classes)
}

probabilities_of <- function(beta, x) {
  beta <- as.matrix(beta)
  x <- as.matrix(x)
  odds <- exp((if (ncol(beta) > ncol(x)) cbind(1, x) else x) %*% t(beta))
  odds / rowSums(odds)
}

# The KKT residual of an unstandardised fit with an intercept, as a fraction of lambda.
plain_kkt <- function(beta, x, classes, lambda, alpha, grouping, gamma, xi, weights) {
  residual <- weights * (probabilities_of(beta, x) - diag(nlevels(classes))[classes, ])
  gradient <- t(residual) %*% as.matrix(x)
  beta <- as.matrix(beta)[, -1]
  by_group <- vapply(seq_along(gamma), function(group) {
    b <- beta[, grouping == group]
    g <- gradient[, grouping == group]
    threshold <- lambda * alpha * xi[, grouping == group]
    pull <- lambda * (1 - alpha) * gamma[group]
    over <- pmax(abs(g) - threshold, 0)
    if (all(b == 0)) {
      return(if (pull > 0) sqrt(sum(over^2)) - pull else max(over))
    }
    max(ifelse(b == 0, over, abs(g + threshold * sign(b) + pull * b / sqrt(sum(b^2)))))
  }, 0)
  max(by_group, abs(colSums(residual))) / lambda
}
