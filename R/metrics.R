# How well probabilities agree with classes. `probabilities` is samples x classes.

# The direction is fixed and ties count a half. NA unless both kinds are present.
auc_score <- function(score, is_positive) {
  n <- as.double(c(sum(is_positive), sum(!is_positive)))
  if (any(n == 0)) {
    return(NA_real_)
  }
  (sum(rank(score)[is_positive]) - n[1] * (n[1] + 1) / 2) / (n[1] * n[2])
}

# With more than two classes, the mean of the one-against-rest AUCs of those that are present.
class_auc <- function(probabilities, classes) {
  scored <- if (nlevels(classes) == 2) 2 else seq_len(nlevels(classes))
  aucs <- vapply(scored, function(k) auc_score(probabilities[, k], as.integer(classes) == k), 0)
  if (all(is.na(aucs))) NA_real_ else mean(aucs, na.rm = TRUE)
}

# A forest can give a probability of 0, whose loss would be infinite.
least_probability <- 1e-6

sample_log_loss <- function(probabilities, classes) {
  -log(pmax(probabilities[cbind(seq_along(classes), as.integer(classes))], least_probability))
}

# Rounding must not break a tie, such as that of an empty model with balanced weights.
predicted_class <- function(probabilities) {
  max.col(round(probabilities, 9), "first")
}

# Weights that add up to 1 and give each class that is present the same share.
balanced_weights <- function(classes) {
  sizes <- tabulate(classes, nlevels(classes))
  1 / (sizes[classes] * sum(sizes > 0))
}
