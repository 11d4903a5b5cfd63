# What a fit remembers of its training samples: enough to recalibrate a new batch on controls, to
# flag samples unlike them, and to notice copies of them.

learn_reference <- function(fit, cohort, rows, threads) {
  input <- cohort_input(fit, cohort, rows, threads)
  classes <- cohort$classes[rows]
  is_control <- as.integer(classes) == 1
  reference <- list(control_means = known_means(input$values[is_control, , drop = FALSE]))
  if (is.null(fit$forest)) {
    # A model scores its own training controls too confidently; new ones should match held-out ones.
    optimism <- fit$held_out$link - model_link(fit, input, threads)
    reference$control_link <- rowMeans(optimism[, is_control, drop = FALSE])
  }
  weights <- feature_weights(fit)
  signature <- utils::head(order(-weights), min(sum(weights > 0), 200))
  values <- input$values[, signature, drop = FALSE]
  means <- lapply(split(seq_along(rows), classes), function(at) {
    known_means(values[at, , drop = FALSE])
  })
  reference$signature <- list(features = signature, class_means = unname(means))
  # Class means fit their own samples better than new ones, and features are chosen for that.
  smallest <- min(table(classes))
  inflation <- (1 + 4 / smallest)^2
  reference$limits <- c(
    overall = upper_limit(fit$held_out$distance),
    signature = inflation * upper_limit(signature_distance(reference$signature, input$values))
  )
  reference
}

known_means <- function(values) {
  means <- colMeans(values, na.rm = TRUE)
  replace(means, is.na(means), 0)
}

# The mean square distance from the nearest class's mean, in the features that the model uses.
signature_distance <- function(signature, values) {
  values <- t(values[, signature$features, drop = FALSE])
  from <- function(means) colMeans((values - means)^2, na.rm = TRUE)
  do.call(pmin, lapply(signature$class_means, from))
}

# A 99.5% prediction limit. The cube root of a mean square is near normal (Wilson and Hilferty).
upper_limit <- function(distances) {
  roots <- distances[is.finite(distances)]^(1 / 3)
  n <- length(roots)
  if (n < 3) {
    return(Inf)
  }
  limit <- mean(roots) + stats::qt(0.995, n - 1) * stats::sd(roots) * sqrt(1 + 1 / n)
  max(limit, stats::quantile(roots, 0.99, names = FALSE))^3
}

is_outlier <- function(fit, input, threads) {
  values <- input$values
  # The mean of a few controls adds noise of its own.
  limits <- outer(ifelse(input$controls > 0, 1 + 1 / input$controls, 1), fit$reference$limits)
  genes <- sum(!is.na(fit$features$features$gene))
  overall <- engine(rs_distances, values, genes, threads = threads)
  signature <- signature_distance(fit$reference$signature, values)
  (overall > limits[, "overall"] | signature > limits[, "signature"]) %in% TRUE
}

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

# Moves each batch that has controls, so that their mean features are the training controls'.
recalibrate <- function(fit, input, controls, batches) {
  for (batch in unique(batches[controls])) {
    members <- which(batches %in% batch)
    known <- input$values[intersect(controls, members), , drop = FALSE]
    shift <- known_means(known - rep(fit$reference$control_means, each = nrow(known)))
    input$values[members, ] <- input$values[members, ] - rep(shift, each = length(members))
    input$controls[members] <- nrow(known)
  }
  input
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

#' A number for each profile that only a copy of it shares, named by its sample
#' @noRd
profile_prints <- function(profiles, samples, rows = seq_along(samples)) {
  layout <- profiles$layout[rows, , drop = FALSE]
  genes <- evenly(nrow(profiles$counts), 500)
  counts <- profiles$counts[genes, layout[layout >= 0] + 1L, drop = FALSE]
  prints <- set_names(colSums(counts * sqrt(genes + 0.5)), samples[rows][row(layout)[layout >= 0]])
  prints[which(colSums(counts > 0) >= 10)]
}

warn_training_copies <- function(fit, profiles, samples) {
  prints <- profile_prints(profiles, samples)
  original <- names(fit$reference$profiles)[match(prints, fit$reference$profiles)]
  pairs <- unique(paste(names(prints), "=", original)[which(names(prints) != original)])
  if (length(pairs) > 0) {
    warn_user(c(
      "{length(pairs)} new sample{?s} duplicate{?s/} the counts of a training sample:
       {.val {few(pairs)}}.",
      i = "Their predictions are no test of the model."
    ))
  }
}
