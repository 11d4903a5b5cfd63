# Recalibration of a new batch on samples whose class is known, for classifiers and panels.

control_rows <- function(controls, samples, call) {
  if (!is.atomic(controls) || is.logical(controls) || length(controls) == 0) {
    abort_argument(controls, "the names of samples", "controls", call)
  }
  controls <- unique(as_labels(controls))
  unknown <- setdiff(controls, samples)
  if (length(unknown) > 0) {
    abort_input(c(
      "{.arg controls} must name samples of the new data.",
      x = "{length(unknown)} {?is/are} unknown: {.val {few(unknown)}}.",
      i = "The samples are {.val {few(samples)}}."
    ), call = call)
  }
  match(controls, samples)
}

# The mean and standard deviation of training controls' `margins`: their log odds against their
# own class.
control_scores <- function(margins) {
  list(mean = mean(margins), sd = stats::sd(margins))
}

#' How a batch must move for its controls to be classified as training controls were
#'
#' The whole shift takes the controls' mean features to the training controls'. But another tissue
#' or platform often weakens every difference, and the whole shift would then drag the cases across
#' the boundary too. Controls that vary less than in training may therefore stay nearer to it, and a
#' move that is within their standard error is not made.
#' @param controls Their features.
#' @param target The training controls' `means` and `scores`, which format 1 did not keep.
#' @param margins A function of features, and of the share of the shift that has been made.
#' @returns The whole `shift` of each feature, and the `share` of it that is to be made.
#' @noRd
control_shift <- function(controls, target, margins) {
  if (nrow(controls) == 0) {
    return(list(shift = numeric(ncol(controls)), share = 0))
  }
  gaps <- standardize(controls, target$means, 1)
  shift <- engine(rs_known_means, gaps, zero_based(seq_len(nrow(gaps))))
  usual <- target$scores
  if (!isTRUE(usual$sd > 0)) {
    return(list(shift = shift, share = 1))
  }
  before <- mean(margins(controls, 0))
  after <- margins(standardize(controls, shift, 1), 1)
  n <- length(after)
  # The training controls count as one more degree of freedom.
  spread <- exp(stats::weighted.mean(log(c(usual$sd, stats::sd(after))), c(1, n - 1)))
  bounds <- range(usual$mean * c(1, min(1, spread / usual$sd)))
  move <- before - min(max(before, bounds[1]), bounds[2])
  move <- if (abs(move) > spread / sqrt(n)) move - spread^2 / n / move else 0
  list(shift = shift, share = if (move == 0) 0 else min(max(move / (before - mean(after)), 0), 1))
}

# Moves each batch that has controls, which are of the `class`. Outliers are judged on the values
# that are `centered` by the whole shift.
recalibrate <- function(fit, class, input, controls, batches, threads) {
  target <- fit$reference$controls[[class]]
  # Covariates, which follow the features, do not move.
  target$means <- c(target$means, rep(NA, ncol(input$values) - length(target$means)))
  margins <- function(values, share) {
    link <- model_link(fit$model, fit, values, threads)
    class_margins(fit$outcome, link + rep(share * target$offset, each = nrow(link)), class)
  }
  input$centered <- input$values
  for (batch in unique(batches[controls])) {
    members <- which(batches %in% batch)
    known <- intersect(controls, members)
    moved <- control_shift(input$values[known, , drop = FALSE], target, margins)
    values <- input$values[members, , drop = FALSE]
    input$centered[members, ] <- standardize(values, moved$shift, 1)
    input$values[members, ] <- standardize(values, moved$share * moved$shift, 1)
    input$offset[members, ] <- rep(moved$share * target$offset, each = length(members))
    input$controls[members] <- length(known)
  }
  input
}

# A forest's probabilities of 0 and 1 count as a thousandth from them.
class_margins <- function(outcome, link, class) {
  link <- pmax(link, if (any(link == -Inf)) log(1e-3) else -Inf)
  own <- match(class, outcome$classes)
  others <- link[, -own, drop = FALSE]
  top <- apply(others, 1, max)
  top + log(rowSums(exp(others - top))) - link[, own]
}

report_recalibration <- function(recalibrated, batches, controls) {
  untouched <- unique(batches[!recalibrated])
  inform_user(c(
    i = "Recalibrated {sum(recalibrated)} sample{?s} on {length(unique(controls))} control{?s}.",
    "!" = if (length(untouched) > 0) {
      "{cli::qty(length(untouched))}Batch{?es} {.val {few(untouched)}} {?has/have} no controls."
    }
  ))
}

#' A panel's z-scores, moved as its controls require
#' @param model Its `features`, `estimate` and `intercept`.
#' @param first The first class's mean z-scores.
#' @param scores From `control_scores()`, for each class.
#' @param class The controls' class, 1 or 2.
#' @noRd
recalibrate_panel <- function(z, controls, model, first, scores, class = 1) {
  # Scores are centred on the midpoint of the classes, whose means therefore mirror each other.
  sign <- c(1, -1)[class]
  target <- list(means = sign * first, scores = scores[[class]])
  moved <- control_shift(controls, target, function(z, share) sign * log_odds(model, z))
  standardize(z, moved$share * moved$shift, 1)
}
