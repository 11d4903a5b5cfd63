# What each cell type of a pseudobulk says of the outcome on its own. A ranking shows it, a fit
# shows it beside its weights, and stability selection needs its test.

# A blend without its sparse group lasso, which is most of its cost.
model_type_ridges <- function() {
  new_model(c("type_ridges", "blend", "linear"), "ridges by cell type", alpha = 1)
}

#' @export
model_learner.cellverdict_model_type_ridges <- function(model, wanted = NULL) {
  blend_learner(model, steps = 1L, averaged = 1L, wanted)
}

#' Which cell types can be judged, and their permutation p-values
#' @param features Learned on all of the cohort's rows, and `evidence` their `test_features()`.
#' @noRd
test_cell_types <- function(features, evidence, cohort) {
  types <- features$cell_types
  having <- lapply(seq_len(nrow(types)), function(type) cohort$rows[has_type(cohort, type)])
  status <- vapply(having, FUN.VALUE = "", function(rows) {
    supply <- donor_supply(cohort$outcome, cohort$truth[rows, ], cohort$samples$donor[rows])
    if (supply$folds >= least_class_donors) {
      return("ranked")
    }
    paste("only", cli::ansi_strip(supply$found()))
  })
  status <- ifelse(types$status == "used", status, types$status)
  tests <- tibble::tibble(
    cell_type = types$cell_type, p_value = evidence$type_p_values, p_adjusted = NA_real_, status,
    n_donors = vapply(having, function(rows) length(unique(cohort$samples$donor[rows])), 0L)
  )
  adjust_cell_types(tests, evidence)
}

# No type stands out in a cohort that shows no signal as a whole.
adjust_cell_types <- function(tests, evidence) {
  tests$p_value[tests$status != "ranked"] <- NA
  tests$p_adjusted <- pmax(stats::p.adjust(tests$p_value, "BH"), evidence$p_value)
  tests
}

has_type <- function(cohort, type) cohort$profiles$layout[cohort$rows, type] >= 0

# The metric that does not need calibrated predictions.
ranking_metric <- function(outcome) {
  metrics <- outcome_metrics(outcome)
  metrics[[intersect(names(metrics), c("auc", "c_index", "correlation"))[1]]]
}

#' One cell type's held-out predictions, as an assessment lays them out
#'
#' They are centred, so those of all folds are compared. Only batches are kept apart.
#' @param links The cohort's rows x cell types x links, from `type_links()`.
#' @noRd
type_predictions <- function(type, links, outcome, cohort) {
  links <- matrix(links[, type, ], nrow(links))
  # A fold that is left with too few of the type's profiles fits nothing.
  scored <- has_type(cohort, type) & rowSums(links != 0) > 0
  rows <- cohort$rows[scored]
  if (length(rows) < 3) {
    return(NULL)
  }
  response <- link_response(outcome, links[scored, , drop = FALSE])
  tibble::tibble(
    model = "alone", split = "all", test_set = as.character(cohort$batches[rows] %||% "all"),
    cohort$samples[rows, ], cohort$truth[rows, ], prediction_columns(outcome, response)
  )
}

#' A row for each cell type, with its held-out performance and its test
#' @param trained A blend, from `tune_models()`.
#' @param fold That of each of the cohort's rows.
#' @param intervals They would cost a good part of a fit.
#' @noRd
score_cell_types <- function(trained, evidence, cohort, fold, intervals) {
  outcome <- trained$outcome
  metrics <- metric_set(ranking_metric(outcome))
  tests <- test_cell_types(trained$features, evidence, cohort)
  columns <- c(names(metrics), if (intervals) c("conf_low", "conf_high"))
  scores <- matrix(NA_real_, nrow(tests), length(columns), dimnames = list(NULL, columns))
  for (type in which(tests$status == "ranked")) {
    predictions <- type_predictions(type, trained$held_out$by_type, outcome, cohort)
    if (is.null(predictions)) next
    estimate <- resampled_metrics(predictions, outcome, 0, metrics)[[1]][1, 1]
    if (is.na(estimate)) next
    scores[type, ] <- c(estimate, if (intervals) {
      folds <- list(donor = cohort$samples$donor[cohort$rows], split = fold)
      scored <- score_predictions(predictions, outcome, overlap_inflation(folds), metrics)
      unlist(scored$metrics[columns[-1]])
    })
  }
  tests$status[tests$status == "ranked" & is.na(scores[, 1])] <- "no held-out donors to compare"
  tibble::tibble(tests[1], tibble::as_tibble(scores), adjust_cell_types(tests, evidence)[-1])
}

# The columns that a fit's summary gains. A fit of format 1 has none.
alone_columns <- function(fit) {
  fit$alone[intersect(names(fit$alone), c(ranking_metric(fit$outcome)$name, "p_adjusted"))]
}

# For the printout and the report of a fit with several cell types.
describe_alone <- function(fit) {
  if (NROW(fit$alone) < 2) {
    return(NULL)
  }
  metric <- ranking_metric(fit$outcome)
  types <- summary(fit)
  types <- types[which(types$p_adjusted <= evidence_level), ]
  types <- types[order(-round(types[[metric$name]], 9)), ]
  types$label <- sprintf(
    "%s %.2f (%s)", types$cell_type, types[[metric$name]], percent(types$weight)
  )
  if (nrow(types) > 0) {
    sentence("{nrow(types)} cell type{?s} {?shows/show} a signal alone. Held-out {metric$title} (and
              weight in the model): {few(types$label)}.")
  }
}
