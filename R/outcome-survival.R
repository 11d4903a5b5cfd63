# Right-censored times as an outcome. The one link is the log hazard ratio.

#' @rdname outcome_numeric
#' @export
outcome_survival <- function(time, event = NULL, horizon = NULL) {
  check_required(time)
  check_string(time)
  check_string(event, allow_null = TRUE)
  check_number(horizon, min = 0, allow_null = TRUE)
  new_outcome(
    c("survival", "single"), time, c(time, event), "risk",
    label = "survival", refused_models = "forest", horizon = horizon
  )
}

holds_survival <- function(values) inherits(values, "Surv")

#' @export
read_truth.cellverdict_survival <- function(outcome, x, call) {
  columns <- survival_columns(x, outcome$columns, call)
  truth <- tibble::tibble(
    time = as_times(columns[[1]], outcome$name, call),
    event = as_events(columns[[2]], utils::tail(outcome$columns, 1), call)
  )
  truth[is.na(truth$time) | is.na(truth$event), ] <- NA
  last <- max(truth$time, 0, na.rm = TRUE)
  if (isTRUE(outcome$horizon > last)) {
    abort_input(c(
      "{.arg horizon} is {outcome$horizon}, but follow-up ends at {signif(last, 4)}.",
      i = "Give it in the units of {.val {outcome$name}}."
    ), call = call)
  }
  middle <- stats::median(truth$time[which(truth$event)])
  outcome$horizon <- outcome$horizon %||% min(signif(middle, 2), last)
  outcome$times <- outcome$horizon
  list(outcome = outcome, truth = truth)
}

survival_columns <- function(x, names, call) {
  if (length(names) == 2) {
    return(lapply(names, outcome_column, x = x, call = call))
  }
  values <- sample_column(x$samples, x$varying, names, "outcome", call)
  if (!holds_survival(values)) {
    abort_input("{.arg event} is needed, as {.val {names}} is no {.cls Surv} column.", call = call)
  }
  if (!identical(attr(values, "type"), "right")) {
    abort_input(c(
      "Only right-censored times of one kind of event can be an outcome.",
      x = "Column {.val {names}} is of type {.val {attr(values, 'type')}}.",
      i = "Make it with {.code Surv(time, event)}, from events that are 0 or 1."
    ), call = call)
  }
  list(unclass(values)[, 1], unclass(values)[, 2])
}

as_times <- function(values, name, call) {
  times <- outcome_numbers(values, name, call)
  negative <- times[which(times < 0)]
  if (length(negative) > 0) {
    abort_input(c(
      "Times must not be negative, but {.val {name}} holds {.val {few(unique(negative))}}.",
      i = "Count from the day of sampling, and use NA for an unknown time."
    ), call = call)
  }
  # Times that differ only by rounding are tied.
  signif(times, 12)
}

as_events <- function(values, name, call) {
  labels <- plain_labels(as_labels(values))
  labels[is_missing_label(labels) | !nzchar(labels)] <- NA
  codings <- list(c("0", "1"), c("1", "2"), c("false", "true"))
  coding <- Find(function(coding) all(labels %in% c(coding, NA)), codings)
  if (is.null(coding)) {
    abort_input(c(
      "It is unclear which values of {.val {name}} are events:
       {.val {few(levels(as_label_factor(values)))}}.",
      i = "Code censored and event as 0 and 1, as 1 and 2, or as {.code FALSE} and {.code TRUE}."
    ), call = call)
  }
  if (grepl("^(is)?(cens|cnsr)", name_letters(name))) {
    warn_user(c(
      "Took {.val {coding[2]}} in {.val {name}} for an event, as {.fn Surv} does.",
      i = "If it means censored, reverse the column."
    ))
  }
  labels == coding[2]
}

#' @export
outcome_truth.cellverdict_survival <- function(outcome, table) table[c("time", "event")]

# A few censored samples are too few for a stratum.
#' @export
outcome_strata.cellverdict_survival <- function(outcome, truth) {
  factor(truth$event | ifelse(is.na(truth$event), NA, sum(!truth$event, na.rm = TRUE) < 3))
}

# A donor has one fate, so tests take that of the sample that was followed longest.
#' @export
tested_truth.cellverdict_survival <- function(outcome, truth, donor) {
  longest <- order(-truth$time)
  truth[longest[match(donor, donor[longest])], ]
}

#' @export
trend_values.cellverdict_survival <- function(outcome, truth) {
  truth$event - efron_sums(double(nrow(truth)), truth, rep(1, nrow(truth)))$expected
}

#' @export
donor_supply.cellverdict_survival <- function(outcome, truth, donor) {
  n <- length(unique(donor))
  events <- length(unique(donor[truth$event]))
  having <- if (events == 0) "with no events" else paste(events, "with an event")
  list(
    folds = min(events, n %/% 2), found = function() paste(n, "donors,", having),
    needs = function(folds) paste(2 * folds, "donors,", folds, "of them with an event")
  )
}

#' @export
check_outcome.cellverdict_survival <- function(outcome, truth, covariates, batches, call) {
  if (is.na(c_index(matrix(0, nrow(truth)), truth))) {
    abort_input(c(
      "No training sample is known to outlast another's event.",
      x = "Column {.val {outcome$name}} is constant, or all events come last.",
      i = "Name the column with the time to the event or to the end of follow-up."
    ), call = call)
  }
  check_not_restated(truth$time, covariates, batches, call)
}

#' @export
engine_outcome.cellverdict_survival <- function(outcome, truth) {
  list(survival = list(times = truth$time, events = truth$event))
}

# A model spreads its own training samples' risks further than it will those of new ones, so the
# baseline hazard comes from held-out risks.
#' @export
learn_outcome.cellverdict_survival <- function(outcome, truth, link, weights) {
  sums <- efron_sums(link[, 1], truth, weights)
  rises <- sums$step > 0
  steps <- list(
    time = sums$time[rises], log_hazard = log(cumsum(sums$step[rises])) - sums$top,
    last = max(truth$time)
  )
  outcome$baseline <- pooled_baseline(steps, truth)
  outcome
}

#' @export
at_times.cellverdict_survival <- function(outcome, times, call) {
  check_numbers(times, min = 0, allow_null = TRUE, call = call)
  last <- outcome$baseline$last
  if (any(times > last)) {
    abort_input(c(
      "{.arg times} reach {max(times)}, but the model's follow-up ends at {signif(last, 4)}.",
      i = "Give them in the units of {.val {outcome$name}}."
    ), call = call)
  }
  outcome$times <- unique(times)
  outcome
}

survival_at <- function(baseline, risk, time) {
  exp(-exp(risk + baseline_log_hazard(baseline, time)))
}

survival_names <- function(times) paste0(".pred_survival_", as_labels(times), recycle0 = TRUE)

#' @export
prediction_columns.cellverdict_survival <- function(outcome, response) {
  risk <- as.double(response)
  survival <- lapply(outcome$times, survival_at, baseline = outcome$baseline, risk = risk)
  tibble::tibble(.pred_risk = risk, !!!set_names(survival, survival_names(outcome$times)))
}

#' @export
table_response.cellverdict_survival <- function(outcome, table) {
  as.matrix(table[c(".pred_risk", survival_names(outcome$horizon))])
}

#' @export
shown_links.cellverdict_survival <- function(outcome) only_link(outcome, "Log hazard ratio")

#' @export
outcome_metrics.cellverdict_survival <- function(outcome) {
  brier <- function(response, truth, weights, sets) {
    censored_brier(response[, 2], truth, weights, outcome$horizon)
  }
  # That of giving everyone the cohort's own survival.
  chance <- function(truth, weights) {
    survival <- c(kaplan_meier(truth$time, truth$event, weights)(outcome$horizon))
    survival * (1 - survival)
  }
  metric_set(
    new_metric("c_index", "C index", c_index, higher_is_better = TRUE, range = 0:1, chance = 0.5),
    new_metric(
      "brier", paste("Brier score at", as_labels(outcome$horizon)), brier,
      range = 0:1, chance = chance
    )
  )
}

#' @export
tuning_metrics.cellverdict_survival <- function(outcome) {
  metric_set(new_metric(
    "partial_log_loss", "Partial log loss, less the empty model's", NULL,
    range = c(-Inf, Inf), jointly = partial_log_loss
  ))
}

#' @export
outcome_plots.cellverdict_survival <- function(outcome) {
  list(survival = plot_risk_groups, calibration = plot_survival_calibration)
}

#' @export
custom_y.cellverdict_survival <- function(outcome, truth) {
  structure(cbind(time = truth$time, status = truth$event), type = "right", class = "Surv")
}

#' @export
describe_outcome.cellverdict_survival <- function(outcome, truth) {
  cli::format_inline("{sum(truth$event)} event{?s}, follow-up to {signif(max(truth$time), 3)}")
}

#' @export
outcome_words.cellverdict_survival <- function(outcome) {
  horizon <- as_labels(outcome$horizon)
  list(
    noun = "survival model", title = paste0("Predicting survival (", outcome$name, ")"),
    metrics = paste0(
      "The C index is the chance that of two patients, the one with the earlier event has the ",
      "higher risk: 0.5 is guessing and 1 is perfect. The Brier score judges the predicted ",
      "survival at time ", horizon, ", and less is better."
    ),
    trend = "hazard", estimate = "goes with a higher hazard",
    plots = c(
      survival = "Survival of patients by the risk that they were given while held out.",
      calibration = "On the diagonal, predicted survival means what it says."
    ),
    methods = "Models were of proportional hazards (Cox, 1972), with Efron's handling of ties."
  )
}
