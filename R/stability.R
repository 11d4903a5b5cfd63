#' Find the cell types and genes that are selected again and again
#'
#' Stability selection with complementary pairs, checked by a permutation test. The donors are split
#' into two halves, stratified by outcome, many times. Each half learns its own features and fits a
#' path, and selects the first `q` cell types and the first `q` genes to enter it.
#'
#' A frequency alone proves nothing. All halves share their cohort's chance correlations, and some
#' cell types enter first under any labels, as the only type of a cohort always does. So a selection
#' is `stable` only if it is made in at least `threshold` of the halves, and is also `supported` by
#' the permutation test of [fit_classifier()] on the whole cohort: at a false discovery rate of 5%
#' among the genes, or among the cell types, and with an overall p-value of at most 0.05. Labels
#' that mean nothing therefore give anything stable in about 5% of cohorts at most.
#'
#' Each `q` is the largest (but at least 1) for which Shah and Samworth's bound on the expected
#' number of false selections is at most `false_selections`. That bound assumes that features with
#' no effect are alike in their chance of selection, which is not so in real data. Quote the test.
#'
#' What is not stable may still be involved: `q` is small, and genes or types that carry the same
#' signal crowd each other out. [rank_cell_types()] and [test_genes()] judge each alone.
#'
#' @inheritParams fit_classifier
#' @inheritParams assess_classifier
#' @param model A [model_sgl()] or [model_lasso()]. Of several values of `alpha` the first is used,
#'   as is the first normalisation of `features`.
#' @param subsamples The number of halves, which is rounded up to be even.
#' @param threshold The least frequency of a stable selection, from 0.6 to 1.
#' @param false_selections The bound that sets `q`, for the genes and again for the cell types. With
#'   a larger one, each half selects more.
#' @param x,object From `select_stable()`.
#' @param by Whether to list or draw `"gene"` or `"cell_type"` frequencies.
#' @param n_terms The number of genes that are drawn.
#' @returns A list of class `cellverdict_stability`:
#' * `genes`, which `tidy()` returns: the `cell_type`, `gene` and `frequency` of each feature that
#'   was ever selected, and whether it is `supported` and `stable`. A composition feature's `gene`
#'   is NA.
#' * `cell_types`: the same for every cell type, by its expression, with its `p_adjusted`.
#' * `evidence`: the overall `p_value`.
#' * `bounds`: for each `level`, the mean numbers of `candidates` and of those `selected` in a half,
#'   and Shah and Samworth's bound on the expected `false_selections`.
#' @references Shah RD, Samworth RJ (2013). Variable selection with error control: another look at
#'   stability selection. *Journal of the Royal Statistical Society B* 75, 55-80.
#' @examples
#' pb <- pseudobulk(simulate_cohort(n_donors = 40, n_genes = 200, seed = 1), "sample", "cell_type")
#' stability <- select_stable(pb, "condition", subsamples = 20)
#' stability
#' tidy(stability)
#' autoplot(stability)
#' @export
select_stable <- function(pb, outcome, ..., model = model_sgl(0.95), features = feature_spec(),
                          covariates = NULL, batch = NULL, subsamples = 100, threshold = 0.75,
                          false_selections = 1, class_weights = "balanced", reference = NULL,
                          threads = default_threads(),
                          BPPARAM = NULL) { # nolint: object_name_linter.
  check_no_dots(...)
  check_required(outcome)
  model <- as_model(model)
  if (model$kind != "sgl") abort_input("{.arg model} must be a sparse group lasso or a lasso.")
  check_threads(threads)
  check_workers(BPPARAM)
  check_count(subsamples, min = 10, max = 1e5)
  check_number(threshold, 0.6, 1)
  check_number(false_selections, min = 0)
  cohort <- new_cohort(pb, outcome, features, covariates, batch, class_weights, reference)
  rows <- cohort$rows
  donor <- cohort$samples$donor[rows]
  check_donor_supply(cohort$outcome, cohort$truth[rows, ], donor, 4, current_env())
  model$alpha <- model$alpha[1]

  pairs <- ceiling(subsamples / 2)
  halves <- unlist(recursive = FALSE, lapply(seq_len(pairs), function(pair) {
    unname(split(rows, cohort_folds(cohort, rows, 2)))
  }))
  factor <- stability_factor(threshold, pairs)
  selector <- half_selector(cohort, model, false_selections / factor)
  selections <- map_batches(halves, selector, 50, "Subsampling", BPPARAM, threads)

  levels <- set_names(c("cell_type", "gene"))
  mean_of <- function(read) {
    vapply(
      levels,
      function(level) mean(vapply(selections, function(x) read(x[[level]]), 0)),
      0,
      USE.NAMES = FALSE
    )
  }
  candidates <- mean_of(function(x) x$candidates)
  selected <- mean_of(function(x) nrow(x$selected))
  tables <- lapply(levels, function(level) lapply(selections, function(x) x[[level]]$selected))
  support <- test_cohort(cohort, threads, current_env())
  genes <- count_selections(tables$gene)
  genes$supported <- vctrs::vec_in(genes[c("cell_type", "gene")], support$features)
  types <- count_selections(tables$cell_type, support$cell_types["cell_type"])
  types$p_adjusted <- support$cell_types$p_adjusted
  types$supported <- (types$p_adjusted <= evidence_level) %in% TRUE
  new_result(class = "cellverdict_stability", list(
    genes = mark_stable(genes, threshold),
    cell_types = mark_stable(types, threshold),
    evidence = support["p_value"],
    origin = cohort_origin(
      cohort, list(false_selections = false_selections, class_weights = class_weights)
    ),
    bounds = tibble::tibble(
      level = unname(levels), candidates, selected,
      false_selections = factor * selected^2 / pmax(candidates, 1)
    ),
    settings = list(
      outcome = cohort$outcome$name, subsamples = 2 * pairs, threshold = threshold, model = model
    )
  ))
}

# The expected number of false selections is at most this times q^2 / p.
stability_factor <- function(threshold, pairs) {
  if (threshold > 0.75) {
    return(4 * (1 - threshold + 1 / (2 * pairs)) / (1 + 1 / pairs))
  }
  1 / (2 * (2 * threshold - 1 - 1 / (2 * pairs)))
}

# The function that a worker runs. `budget` is the largest q^2 / p.
half_selector <- function(cohort, model, budget) {
  force(budget)
  recipe <- model_recipes(model, cohort$features)[[1]]
  run <- new_run(model$name, recipe, model_learner(model), c("fitted", "blueprint"))
  function(halves, threads, label) {
    jobs <- lapply(halves, function(half) {
      new_job("a half", cohort$truth, half, integer(), list(run), seed = 0)
    })
    lapply(train_jobs(cohort, jobs, threads, label, NULL), function(runs) {
      learned <- runs[[1]]
      terms <- path_terms(learned$fitted[[1]]$solutions, cohort$outcome$links)
      entered <- unique(terms$feature[order(-terms$lambda, -abs(terms$estimate))])
      entered <- entered[entered <= learned$n_features]
      entered <- feature_table(learned$blueprint, cohort$profiles, entered)[c("cell_type", "gene")]
      first <- function(entered, candidates) {
        q <- max(1, floor(sqrt(budget * candidates)))
        list(selected = utils::head(entered, q), candidates = candidates)
      }
      types <- unique(entered[!is.na(entered$gene), "cell_type"])
      list(
        cell_type = first(types, length(learned$blueprint$expression$types)),
        gene = first(entered, learned$n_features)
      )
    })
  }
}

# The overall `p_value`, the `features` that are supported, and the tests of the `cell_types`.
test_cohort <- function(cohort, threads, call) {
  recipe <- model_recipes(NULL, cohort$features)[[1]]
  run <- new_run("the features", recipe, NULL, "blueprint")
  job <- new_job("the cohort", cohort$truth, cohort$rows, integer(), list(run), seed = 0)
  learned <- train_jobs(cohort, list(job), threads, NULL, call)[[1]][[1]]
  check_has_features(learned, recipe, cohort, call)
  features <- new_features(learned$blueprint, cohort$profiles, cohort$rows, cohort$features)
  evidence <- test_features(features, cohort, cohort$rows, threads)
  list(
    p_value = evidence$p_value,
    features = features$features[evidence$supported, c("cell_type", "gene")],
    cell_types = test_cell_types(features, evidence, cohort)
  )
}

# `listed` are rows that the result starts with, even if no half selected them.
count_selections <- function(selections, listed = NULL) {
  counted <- count_rows(bind_tables(c(list(listed), selections)))
  counted$frequency <- (counted$n - !is.null(listed)) / length(selections)
  counted[names(counted) != "n"]
}

mark_stable <- function(table, threshold) {
  table$stable <- table$frequency >= threshold & table$supported
  table[order(-table$frequency), ]
}

#' @rdname select_stable
#' @export
tidy.cellverdict_stability <- function(x, by = "gene", ...) {
  check_no_dots(...)
  x <- as_current(x)
  check_choice(by, c("gene", "cell_type"))
  if (by == "gene") x$genes else x$cell_types
}

stability_labels <- function(table) {
  if (is.null(table[["gene"]])) {
    return(table$cell_type)
  }
  term_labels(replace(table$gene, is.na(table$gene), "proportion"), table$cell_type)
}

#' @rdname select_stable
#' @exportS3Method ggplot2::autoplot cellverdict_stability
autoplot.cellverdict_stability <- function(object, by = "gene", ..., n_terms = 30) {
  check_count(n_terms)
  table <- utils::head(tidy(object, by, ...), if (by == "gene") n_terms else Inf)
  table$label <- factor(stability_labels(table), rev(stability_labels(table)))
  ggplot2::ggplot(table, ggplot2::aes(.data$frequency, .data$label, fill = .data$cell_type)) +
    ggplot2::geom_col(ggplot2::aes(alpha = ifelse(.data$stable, 1, 0.3))) +
    ggplot2::scale_alpha_identity() +
    ggplot2::geom_vline(xintercept = object$settings$threshold, linetype = "dashed") +
    scale_named_cell_types(object$cell_types$cell_type) +
    ggplot2::coord_cartesian(xlim = 0:1) +
    ggplot2::labs(
      x = "Share of the halves that select it", y = NULL,
      caption = "Solid bars are stable: they reach the line, and pass a permutation test"
    ) +
    theme_cellverdict()
}

#' @export
print.cellverdict_stability <- function(x, ...) {
  describe <- function(by, noun) {
    stable <- stability_labels(tidy(x, by)[tidy(x, by)$stable, ])
    sentence(
      "{length(stable)} stable {noun}{cli::qty(length(stable))}{?s}",
      if (length(stable) > 0) ": {few(stable, 6)}"
    )
  }
  types <- tidy(x, "cell_type")
  others <- types$cell_type[types[["supported"]] & !types$stable]
  print_lines(
    "<stability selection> for {.val {x$settings$outcome}}: in {100 * x$settings$threshold}% of
     {x$settings$subsamples} halves of the donors",
    describe_evidence(x), describe("cell_type", "cell type"), describe("gene", "gene"),
    if (length(others) > 0) {
      sentence("Not stable, but with a signal alone: {few(others, 6)}")
    },
    if (is.null(x$evidence)) "This result has no permutation test. Run it again to quote it."
  )
  invisible(x)
}
