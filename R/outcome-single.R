# What outcomes with a single link share: numbers and survival. The link is the prediction.

#' @export
print.cellverdict_outcome <- function(x, ...) {
  print_lines("<outcome> {x$label %||% 'classes'}, from {.val {x$columns}}")
  invisible(x)
}

outcome_column <- function(x, name, call) {
  values <- sample_column(x$samples, x$varying, name, "outcome", call)
  if (!is_plain_column(values)) {
    abort_input("Column {.val {name}} must be a vector, not {.cls {class(values)}}.", call = call)
  }
  values
}

outcome_numbers <- function(values, name, call) {
  is_text <- is.character(values) || is.factor(values)
  is_date <- is_text && any(grepl("^[0-9]{1,4}([-/.])[0-9]{1,2}\\1[0-9]{2,4}", values))
  if (inherits(values, c("Date", "POSIXt")) || is_date) {
    abort_input(c(
      "Column {.val {name}} holds dates, where an amount or a length of time is needed.",
      i = "Subtract the date of sampling, as in {.code as.numeric(end - start)}."
    ), call = call)
  }
  if (is_text && !any(grepl("^\\s*[-+.]?[0-9]", values))) {
    abort_input(c(
      "Column {.val {name}} must hold numbers, not {.val {few(levels(as_label_factor(values)))}}.",
      i = "If these are grades, give their order with {.fn ordered}."
    ), call = call)
  }
  as_amount(values, name, call, "Column")
}

# Refuses a batch or a covariate that leaves no variation in the values.
check_not_restated <- function(values, covariates, batches, call) {
  restates <- function(column) {
    known <- !is.na(column)
    design <- if (is.factor(column)) {
      outer(as.integer(column[known]), seq_len(nlevels(column)), "==") + 0
    } else {
      cbind(1, column[known] - mean(column[known]))
    }
    centred <- values[known] - mean(values[known])
    sum(qr.resid(qr(design), centred)^2) < 1e-4 * sum(centred^2)
  }
  columns <- c(covariates, list(batch = batches))
  restating <- names(Filter(function(x) sum(!is.na(unique(x))) > 1 && restates(x), columns))
  if (length(restating) > 0) {
    abort_input(c(
      "The outcome is fully confounded with {.val {restating}}.",
      x = "That alone gives the outcome, so their effects cannot be told apart.",
      i = "Leave out of {.arg covariates} and {.arg batch} whatever restates the outcome."
    ), call = call)
  }
}

only_link <- function(outcome, scale) {
  contrasts <- matrix(1, dimnames = list(NULL, outcome$links))
  list(contrasts = contrasts, scale = scale, response_scale = scale)
}

#' @export
outcome_groups.cellverdict_single <- function(outcome, truth) factor(rep(1, nrow(truth)))

#' @export
compared_classes.cellverdict_single <- function(outcome, truth, donor, call) {
  known <- !is.na(truth[[1]])
  check_donor_supply(outcome, truth[known, ], donor[known], 2, call)
  check_outcome(outcome, truth[known, ], NULL, NULL, call)
  values <- trend_values(outcome, tested_truth(outcome, truth[known, ], donor[known]))
  is_higher <- rank(values) > (length(values) + 1) / 2
  halves <- replace(rep(NA_integer_, length(known)), known, 1L + is_higher)
  trend <- stats::ave(values, donor_units(donor[known], is_higher))
  structure(
    new_factor(halves, paste(c("lower", "higher"), outcome_words(outcome)$trend)),
    trend = replace(as.double(halves), known, trend - mean(trend))
  )
}

#' @export
without_batches.cellverdict_single <- function(outcome, links, weights, batches) {
  if (!is.null(batches)) {
    links[] <- apply(matrix(links, nrow(links)), 2, function(link) {
      set_deviations(link, matrix(weights), batches) + sum(weights * link)
    })
  }
  links
}

#' @export
outcome_weights.cellverdict_single <- function(outcome, truth, donor, batches = NULL) {
  donor_weights(donor, outcome_groups(outcome, truth))
}

#' @export
link_response.cellverdict_single <- function(outcome, link) link

#' @export
response_link.cellverdict_single <- function(outcome, response) response

#' @export
custom_response.cellverdict_single <- function(outcome, predicted, n) {
  if (!is.numeric(predicted) || length(predicted) != n || !all(is.finite(predicted))) {
    return(list(expected = "one finite number for each sample"))
  }
  list(response = matrix(as.double(predicted)))
}

#' @export
describe_performance.cellverdict_single <- function(outcome, first, predictions) {
  metric <- outcome_metrics(outcome)[[first$metric]]
  title <- metric$title
  chance <- metric$chance
  if (is.na(first$estimate)) {
    return(paste0("could not be scored: no test set gives its ", title, "."))
  }
  sentence(
    "had {title} {describe_interval(first)}, with its 95% interval. Guessing gives {chance}.",
    if (!isTRUE(first$conf_low > chance)) " It is not shown to be better than that."
  )
}

#' @export
cohort_section.cellverdict_single <- function(outcome, samples) {
  html_paragraph(describe_samples_used(list(outcome = outcome, samples = samples)))
}
