#' Test genes for differential expression in each cell type
#'
#' Compares each class with a reference class, in each cell type, with donors as the replicates.
#'
#' A donor's samples of one class are added up (log values are averaged), and their covariates
#' averaged. A donor who gave several classes gets an intercept, as in `~ donor + outcome`. Donors
#' who gave one class share an intercept, so they still count in a partly paired cohort.
#'
#' Missing profiles, which have no counts or fewer than `min_cells` cells, are left out. A class
#' needs two donors with a profile. Counts that were [subset][pseudobulk-methods] by gene are
#' normalised by their totals over all genes.
#'
#' # The default method
#' `"voom"` is a moderated t test (Smyth, 2004) of log counts per million, with TMM normalisation
#' (Robinson and Oshlack, 2010) and precision weights (Law, Chen, Shi and Smyth, 2014) that are
#' learned without the outcome. Log values are tested as they are.
#'
#' `p_adjusted` covers all cell types and classes together. It is the largest of three numbers:
#' 1. The share of up to 200 shuffles of the outcome between donors (within them, if paired) whose
#'    best genes are as strong as the real ones. Heavy tails and correlated genes can give small
#'    p-values to any labelling; then nothing is reported. The shuffles are always the same, so the
#'    result needs no seed. With two or three donors a class they are too few to guard well.
#' 2. The Benjamini-Hochberg adjustment, over cell types and classes, of each one's Simes p-value.
#' 3. The gene's q-value (Storey, 2002) within its cell type and class.
#'
#' # DESeq2's method
#' `"deseq2"` is the negative binomial Wald test of Love, Huber and Anders (2014), with its size
#' factors, dispersion shrinkage, outlier handling and independent filtering. Each cell type and
#' class is adjusted on its own. It is for comparisons with published results: on real cohorts it
#' often reports genes for shuffled labels. If fewer than 30 genes have counts in every profile,
#' size factors come from the positive counts. Fractional counts are rounded after summing.
#'
#' @param pb A [pseudobulk()].
#' @param outcome The column of `pb$samples` with the classes, or an [outcome_numeric()] or
#'   [outcome_survival()], whose trend is tested. Samples with NA are left out.
#' @param covariates Columns to adjust for; see [covariates]. One that is confounded with the
#'   outcome is an error.
#' @param ... Must be empty.
#' @param method `"voom"` or `"deseq2"`.
#' @inheritParams fit_classifier
#' @param min_cells The fewest cells in a profile.
#' @param min_count The count that a gene needs, at the median library size, in about as many
#'   donors as the smallest class has. `"deseq2"` has its own filter.
#' @param alpha For `"deseq2"`, the false discovery rate for which genes with low counts are
#'   filtered out. It is no significance threshold: cut `p_adjusted` where you like.
#' @inheritParams pseudobulk
#' @returns A tibble of class `cellverdict_gene_tests`, with a row for every cell type, class and
#'   gene. It prints with the strongest first.
#' * `cell_type`, `gene`, and the `class` that is compared with the `reference`.
#' * `base_mean`: the mean normalised count, or the mean log value.
#' * `log2_fold_change`, positive if the gene is higher in `class`, and its `std_error`. For log
#'   values it is a difference on their own scale.
#' * `statistic`, their ratio, with its `p_value` and `p_adjusted`.
#' * `status`: `"tested"`, or why something is NA. For a gene: `"low counts"`, `"outlier"`,
#'   `"no counts"`, `"constant"` or `"unmeasured"` (in some profile). For a cell type or class:
#'   `"too few donors"` or `"confounded"`.
#'
#' The attribute `cell_types` names all cell types. The attribute `fits` has a row for each, with
#' its numbers of `profiles` and of `genes_tested`, DESeq2's dispersion `trend` and any `fallback`
#' of its size factors, and its `status`.
#'
#' `autoplot()` draws a volcano plot for each cell type.
#' @seealso [test_gene_sets()]
#' @examples
#' cohort <- simulate_cohort(n_donors = 16, n_genes = 300, aggregate = TRUE, seed = 1)
#' pb <- pseudobulk(cohort, "sample", "cell_type", n_cells = "n_cells")
#' tests <- test_genes(pb, "condition", covariates = "age")
#' subset(tests, p_adjusted < 0.05)
#' autoplot(tests)
#' @export
test_genes <- function(pb, outcome, covariates = NULL, ..., method = "voom", reference = NULL,
                       positive = NULL, min_cells = 10, min_count = 10, alpha = 0.1,
                       threads = default_threads()) {
  check_no_dots(...)
  pb <- check_class(pb, "pseudobulk", "pseudobulk")
  check_required(outcome)
  check_choice(method, c("voom", "deseq2"))
  check_count(min_cells, min = 0)
  check_number(min_count, min = 0)
  check_number(alpha, 0, 1)
  check_threads(threads)
  call <- current_env()
  if (method == "deseq2") check_counts_needed(pb, call)
  classes <- tested_classes(pb, outcome, reference, positive, call)
  comparison <- checked_comparison(pb, classes, covariates, call)
  profiles <- compared_profiles(pb, classes, min_cells, threads)
  units <- lapply(seq_along(profiles$cell_types), cell_type_units, profiles, comparison)
  testable <- vapply(units, function(own) is.null(own$design$fault), TRUE)
  tested <- vector("list", length(units))
  tested[testable] <- if (method == "voom") {
    voom_tests(pb, units[testable], comparison, min_count, threads, call)
  } else {
    report_rounding(pb$settings$fractional)
    wald_tests(pb$counts, units[testable], alpha, threads, "Testing genes", call)
  }
  results <- Map(
    describe_type_tests, units, tested, profiles$cell_types,
    MoreArgs = list(genes = pb$genes$gene, classes = levels(comparison$classes))
  )
  fits <- bind_tables(lapply(results, `[[`, "fit"))
  report_untested(fits, min_cells, call)
  fallback <- fits$cell_type[!is.na(fits$fallback)]
  if (length(fallback) > 0) {
    inform_user(c(i = "Size factors fell back on positive counts in {.val {few(fallback)}}."))
  }
  tests <- bind_tables(lapply(results, `[[`, "tests"))
  if (method == "voom") {
    staged <- adjust_in_stages(tests$p_value, row_keys(tests[c("cell_type", "class")]))
    tests$p_adjusted <- guard_by_shuffles(staged, lapply(results, `[[`, "best"))
  }
  origin <- pseudobulk_origin(pb, outcome, reference, positive, list(
    method = method, covariates = covariates, min_cells = min_cells, min_count = min_count,
    alpha = alpha
  ))
  tibble::new_tibble(
    tests,
    cell_types = profiles$cell_types, fits = fits, origin = origin, class = "cellverdict_gene_tests"
  )
}

check_counts_needed <- function(pb, call) {
  if (is_logged(pb)) {
    abort_input(c(
      "{.code method = \"deseq2\"} needs counts, but {.arg pb} holds log values.",
      i = "The default method takes them."
    ), call = call)
  }
}

voom_tests <- function(pb, units, comparison, min_count, threads, call) {
  shuffles <- shuffled_samples(comparison, pb$samples$sample)
  units <- lapply(units, function(own) {
    c(own, list(outcomes = shuffled_columns(shuffles, comparison, own$design)))
  })
  counts <- if (!is_logged(pb)) pb$counts
  fits <- linear_fits(
    pb$counts, units, if (!is_logged(pb)) min_count,
    threads = threads, label = "Testing genes", call = call
  )
  Map(fits, units, f = function(fit, own) {
    list(tests = linear_tables(fit, own, counts), best = fit$best)
  })
}

describe_type_tests <- function(units, fit, name, genes, classes) {
  fault <- units$design$fault
  tests <- bind_tables(lapply(classes[-1], function(class) {
    table <- fit$tests[[class]]
    absent <- if (is.null(table)) fault %||% "too few donors" else "unmeasured"
    table <- if (is.null(table)) {
      untested(length(genes))
    } else {
      table[match(seq_along(genes), units$genes), ]
    }
    table$status <- table$status %|% absent
    tibble::tibble(cell_type = name, gene = genes, class = class, reference = classes[1], !!!table)
  }))
  n_tested <- length(unique(tests$gene[tests$status == "tested"]))
  list(tests = tests, best = fit$best, fit = tibble::tibble(
    cell_type = name, profiles = units$profiles, genes_tested = n_tested,
    trend = fit$trend %||% NA_character_,
    fallback = if (isTRUE(fit$positive_counts)) "positive counts" else NA_character_,
    status = fault %||% if (n_tested > 0) "tested" else "low counts"
  ))
}

untested <- function(n) {
  columns <- c("base_mean", "log2_fold_change", "std_error", "statistic", "p_value", "p_adjusted")
  c(rep_named(columns, list(rep(NA_real_, n))), list(status = rep(NA_character_, n)))
}
