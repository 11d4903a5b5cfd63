#' Find a small gene panel
#'
#' Ranks genes by how well they reproduce between studies, picks the smallest panel among the best
#' by a lasso, and validates all of that on each study in turn. `vignette("panels")` walks through
#' it.
#'
#' 1. Each study is tested apart: counts by DESeq2's Wald test, log values by a moderated t test.
#'    Genes must be measured in every sample. Counts must reach 5 in as many donors as half of each
#'    study's smaller class, and in at least two.
#' 2. A gene's score is the number of studies with an adjusted p below 0.05, or 0 if its fold
#'    changes differ in sign, over its pooled within-class variance (at least 0.5). Ties go by the
#'    meta-analysis z, then by name.
#' 3. The top `candidates` are taken relative to the reference genes and z-scored within each study.
#'    Studies, classes and donors weigh the same in the lasso. The panel is the smallest whose log
#'    loss, cross-validated by donor, is within one standard error of the best.
#' 4. Each study is held out while steps 2 and 3 and the choice of reference genes are done again.
#'    It is scored sample by sample with frozen scaling, as by [predict.cellverdict_panel()].
#'
#' Without `study`, the samples are one cohort. Five folds of its donors are held out in place of
#' studies, and step 1 is done again too. The figures then say nothing of other laboratories.
#'
#' @param x A [pseudobulk()], in which a panel member is a gene in a cell type. Or a genes x samples
#'   matrix of raw counts or log2 values, with NA for what was not measured. Or a list of such
#'   matrices, whose genes may differ.
#' @param outcome,study The columns of the samples with the two classes and the studies. Samples
#'   with no outcome are left out. One cohort needs no `study`.
#' @param ... Must be empty.
#' @param sample_data For matrices, a data frame or the path of a sheet with a row for each sample.
#' @param max_genes The size of the largest panel, not counting reference genes.
#' @param candidates How many of the best-ranked genes are considered.
#' @param ranking `"reproducibility"` is the score above. `"meta"` is the absolute z of a
#'   random-effects meta-analysis of Hedges' g.
#' @param replicated Whether a candidate must still be significant without its best study, at a
#'   false discovery rate of 5% among the candidates, and never significant in both directions. If
#'   none is, you are told and the first condition is dropped.
#' @param reference_genes The number of steady genes in each cell type against which the panel is
#'   measured, or their names.
#' @param sample The column of `sample_data` with the matrices' column names. Without it, any column
#'   or the row names that hold them all are used. Unnamed columns follow the order of its rows.
#' @param donor For matrices, the column of donors; see [pseudobulk()].
#' @param values What matrices hold: `"counts"` or `"log"`. By default whole numbers are counts.
#' @param positive The class that the panel detects, which is not the `reference`.
#' @inheritParams fit_classifier
#' @inheritParams test_genes
#' @returns A list of class `cellverdict_panel`:
#' * `genes`, also from `tidy()`: `cell_type`, `gene`, `estimate` (log odds of the positive class
#'   for a standard deviation), `estimate_raw` (for a doubling), and `frequency`, the share of the
#'   lasso fits within the validation that chose the gene.
#' * `reference_genes`: `cell_type` and `gene`. An assay must measure these too.
#' * `validation`, a row for each held-out `study`, or fold: its `n` samples, the `n_genes` of the
#'   panel found without it, and its `accuracy`, `sensitivity`, `specificity` and `auc` under
#'   frozen `scaling`. `accuracy_with_controls` centres each donor on the study's other controls.
#'   `glance()` gives the means over studies.
#' * `predictions`: each held-out `sample`, its `donor`, `study` and `class`, and its prediction.
#' * `curve`: the held-out `auc` of each `study` for panels of up to each `size`.
#' * `ranking`, best first: `rank`, `cell_type`, `gene`, `score`, `n_significant` studies, whether
#'   signs are `consistent`, the within-class variance `heterogeneity`, the meta-analysis'
#'   `hedges_g`, `z` and `i_squared`, whether a candidate is `replicated`, and the selection
#'   `frequency`.
#' * `effects`: `hedges_g` with `conf_low` and `conf_high`, for each panel gene and `study`.
#' * `cell_types`: the `genes_shared` by all studies, the `genes_kept` by the filter, any `fallback`
#'   of size factors, and the `status`.
#'
#' `autoplot()` draws `curve`, or `effects` with `type = "effects"`.
#' @seealso [choose_threshold()], [validate_classifier()], [write_model()], [marker_type()].
#' @examples
#' cohort <- simulate_cohort(
#'   n_donors = 60, n_genes = 200, n_cell_types = 1, n_studies = 3, aggregate = TRUE, seed = 1
#' )
#' panel <- find_panel(pseudobulk(cohort, "sample"), "condition", "study", max_genes = 5)
#' panel
#' tidy(panel)
#' panel$validation
#' autoplot(panel)
#' @export
find_panel <- function(x, outcome, study = NULL, ..., sample_data = NULL, max_genes = 10,
                       candidates = 100, ranking = "reproducibility", replicated = TRUE,
                       reference_genes = 5, sample = "sample", donor = NULL, values = NULL,
                       reference = NULL, positive = NULL, min_cells = 10,
                       threads = default_threads()) {
  check_no_dots(...)
  check_required(x)
  check_required(outcome)
  check_has_classes(NULL, outcome, "A panel", current_env())
  check_count(max_genes)
  check_count(candidates)
  check_choice(ranking, c("reproducibility", "meta"))
  check_flag(replicated)
  if (!is.character(reference_genes) || length(reference_genes) == 0) check_count(reference_genes)
  check_count(min_cells, min = 0)
  check_threads(threads)
  call <- current_env()
  settings <- list(
    outcome = outcome, study = study, max_genes = max_genes, candidates = candidates,
    ranking = ranking, replicated = replicated, reference_genes = reference_genes,
    min_cells = min_cells, threads = threads
  )
  data <- open_panel_data(x, sample_data, sample, donor, values, call, labels = c(outcome, study))
  if (!inherits(x, "pseudobulk")) check_panel_matrix(data, sample_data, call)
  cohort <- describe_studies(data, outcome, study, reference, positive, call)
  report_rounding(data$fractional)
  profiles <- panel_profiles(data, min_cells)
  test_set <- if (is.null(study)) panel_test_folds(cohort) else cohort$study
  held_out <- split(seq_along(test_set), test_set)
  evidence <- panel_evidence(profiles, cohort, held_out, threads, call)
  final <- learn_panel(profiles, cohort, evidence[[1]], settings, call)
  report_panel(final, nlevels(cohort$study))
  fits <- lapply(cli::cli_progress_along(held_out, "Validating panels"), function(i) {
    cohort$study[held_out[[i]]] <- NA
    learn_panel(profiles, cohort, evidence[[i + 1]], settings, call)
  })
  largest <- min(max_genes, nrow(final$top))
  checks <- Map(validate_panel, fits, list(profiles), list(cohort), held_out, largest)
  settings$threads <- NULL
  described <- describe_panel(c(list(final), fits), evidence[[1]], profiles, levels(cohort$study))
  prints <- panel_prints(described$frozen$genes, data)
  new_result(c(
    described,
    describe_validation(checks, held_out, cohort, data$samples$sample),
    list(
      outcome = class_outcome(outcome, cohort$class, balanced = TRUE),
      classes = levels(cohort$class), values = data$kind, settings = settings,
      prints = unname(prints[names(prints) %in% data$samples$sample[!is.na(test_set)]])
    )
  ), "cellverdict_panel")
}

check_panel_matrix <- function(data, sample_data, call) {
  if (is.null(sample_data)) {
    abort_input(
      "A matrix needs {.arg sample_data}, with a row for each of its columns.", call = call
    )
  }
  warn_duplicate_profiles(data)
}

report_panel <- function(fit, n_studies) {
  fillers <- sum(fit$top$score == 0)
  lines <- c(
    i = if (n_studies == 2) {
      "With two studies, each validation fold ranks genes on one study alone."
    },
    i = if (fillers > 0) {
      "{fillers} gene{?s} with score 0 fill{?s/} the list of {nrow(fit$top)} candidate{?s}."
    }
  )
  if (length(lines) > 0) inform_user(lines)
  if (n_studies > 1 && !any(fit$replicated)) {
    inform_user(
      c("!" = "No candidate replicates beyond its best study: expect the panel not to hold.")
    )
  }
}

# `fits` are the final one, then one without each test set.
describe_panel <- function(fits, evidence, profiles, studies) {
  final <- fits[[1]]
  key <- function(features) (features$type - 1) * nrow(profiles$genes) + features$row
  selected <- do.call(c, lapply(fits[-1], function(fit) {
    lapply(fit$selected, function(at) key(fit$candidates)[at])
  }))
  frequency <- function(features) {
    tabulate(match(unlist(selected), key(features)), nrow(features)) / length(selected)
  }
  model <- strongest_terms(final$chosen, Inf)
  members <- final$candidates[model$features, ]
  estimate <- model$estimate
  references <- final$references[final$references$type %in% members$type, ]
  ranking <- final$ranking
  if (length(studies) == 1) final$replicated <- NA
  named <- c("cell_type", "gene")
  list(
    genes = tibble::tibble(
      members[named], estimate,
      estimate_raw = estimate / members$scale, frequency = frequency(members)
    ),
    reference_genes = references[named],
    ranking = tibble::tibble(
      rank = seq_len(nrow(ranking)),
      ranking[c(named, "score", "n_significant", "consistent", "heterogeneity")],
      ranking[c("hedges_g", "z", "i_squared")],
      replicated = final$replicated[match(ranking$at, final$top$at)], frequency = frequency(ranking)
    ),
    effects = study_effects(evidence, match(key(members), key(evidence$features)), studies),
    cell_types = tibble::add_column(
      evidence$cell_types,
      genes_kept = tabulate(ranking$type, nrow(evidence$cell_types)), .after = "genes_shared"
    ),
    frozen = list(
      scaling = members[c("center", "scale", "control")], intercept = final$chosen$intercept,
      control_scores = final$control_scores,
      levels = references$level, genes = profiles$genes[unique(c(members$row, references$row)), ]
    )
  )
}

study_effects <- function(evidence, at, studies) {
  g <- as.vector(evidence$g[at, ])
  margin <- stats::qnorm(0.975) * sqrt(as.vector(evidence$g_variance[at, ]))
  tibble::tibble(
    evidence$features[rep(at, length(studies)), c("cell_type", "gene")],
    study = rep(studies, each = length(at)),
    hedges_g = g, conf_low = g - margin, conf_high = g + margin
  )
}

describe_validation <- function(checks, held_out, cohort, samples) {
  by_study <- function(name) {
    bind_tables(
      Map(function(check, study) tibble::tibble(study, check[[name]]), checks, names(held_out))
    )
  }
  rows <- unlist(held_out, use.names = FALSE)
  link <- unlist(lapply(checks, `[[`, "link"), use.names = FALSE)
  list(
    validation = by_study("scores"),
    curve = by_study("curve"),
    predictions = tibble::tibble(
      sample = samples[rows], donor = cohort$donor[rows],
      study = rep(names(held_out), lengths(held_out)), class = cohort$class[rows],
      panel_predictions(link, levels(cohort$class))
    )
  )
}
