#' Test gene sets in each cell type
#'
#' Asks whether the genes of a set, taken together, are higher or lower in each class than in the
#' reference class, and more so than the other genes.
#'
#' Genes are filtered, normalised and weighted as by [test_genes()]. A set must pass two tests in
#' the same direction, and gets the larger of their p-values:
#' 1. **It changes between donors.** Genes are freed of covariates and donor effects and scaled to
#'    one variance, all without the outcome. A donor's score is the mean over the set (Lee and
#'    others, 2008), and the scores get a moderated t test under the design of [test_genes()].
#'    Donors are the replicates, so correlation between genes cannot inflate this test.
#' 2. **It stands out.** Its genes' t statistics are compared with those of all other genes, as by
#'    CAMERA (Wu and Smyth, 2012) with a correlation of 0.01. Where much changes, this keeps a
#'    handful of ordinary genes from leading the list.
#'
#' So keep all genes in `pb`: they are the background. A set whose genes move in opposite
#' directions can be missed.
#'
#' @inheritParams test_genes
#' @param sets A named list of gene names, or the path of a GMT file: a line for each set, with its
#'   name, a description and its genes, separated by tabs. Genes are matched by id or by symbol.
#' @param min_count The count that a gene needs, at the median library size, in about as many
#'   donors as the smallest class has.
#' @param min_genes The fewest genes in a set, and outside it, that pass that filter in a cell type.
#' @returns A tibble of class `cellverdict_gene_set_tests`, with a row for every cell type, class
#'   and set. It prints with the strongest first.
#' * `cell_type`, `set`, and the `class` that is compared with the `reference`.
#' * `n_genes`: how many of the set's genes were used.
#' * `direction`: `"up"` if they are higher in `class`, or `"down"`.
#' * `statistic`: the weaker of the two tests as a z score, or 0 if they disagree; its `p_value`.
#' * `p_adjusted`: by Benjamini and Hochberg over all rows, and no lower than the share of shuffled
#'   outcomes that do as well; see [test_genes()].
#' * `status`: `"tested"`, `"too few genes"`, `"too few donors"` or `"confounded"`.
#'
#' `autoplot()` shows the strongest sets in every cell type.
#' @examples
#' cohort <- simulate_cohort(n_donors = 16, n_genes = 300, aggregate = TRUE, seed = 1)
#' pb <- pseudobulk(cohort, "sample", "cell_type", n_cells = "n_cells")
#' planted <- cohort$truth$genes
#' sets <- list(raised = planted$gene[planted$log2_fold_change > 0], other = pb$genes$gene[1:20])
#' tests <- test_gene_sets(pb, "condition", sets, min_genes = 3)
#' tests
#' autoplot(tests)
#' @export
test_gene_sets <- function(pb, outcome, sets, covariates = NULL, ..., reference = NULL,
                           positive = NULL, min_genes = 5, min_cells = 10, min_count = 10,
                           threads = default_threads()) {
  check_no_dots(...)
  pb <- check_class(pb, "pseudobulk", "pseudobulk")
  check_required(outcome)
  check_required(sets)
  check_count(min_genes)
  check_count(min_cells, min = 0)
  check_number(min_count, min = 0)
  check_threads(threads)
  call <- current_env()
  members <- set_members(read_gene_sets(sets, pb$genes, call), pb$genes, min_genes, call)
  classes <- tested_classes(pb, outcome, reference, positive, call)
  comparison <- checked_comparison(pb, classes, covariates, call)
  profiles <- compared_profiles(pb, classes, min_cells, threads)
  shuffles <- shuffled_samples(comparison, pb$samples$sample)
  results <- lapply(seq_along(profiles$cell_types), function(type) {
    units <- cell_type_units(type, profiles, comparison)
    fit <- if (is.null(units$design$fault)) {
      outcomes <- shuffled_columns(shuffles, comparison, units$design)
      fit_gene_sets(pb, units, members, outcomes, min_count, min_genes, threads, call)
    }
    list(
      tests = set_table(fit, rownames(members), profiles$cell_types[type], classes, units$design),
      best = fit$best,
      status = units$design$fault %||% if (!is.null(fit$best)) "tested" else "too few genes"
    )
  })
  status <- vapply(results, `[[`, "", "status")
  report_untested(tibble::tibble(cell_type = profiles$cell_types, status), min_cells, call)
  tests <- bind_tables(lapply(results, `[[`, "tests"))
  adjusted <- stats::p.adjust(tests$p_value, "BH")
  tests$p_adjusted <- guard_by_shuffles(adjusted, lapply(results, `[[`, "best"))
  origin <- pseudobulk_origin(pb, outcome, reference, positive, list(
    n_sets = nrow(members), covariates = covariates, min_genes = min_genes, min_cells = min_cells,
    min_count = min_count
  ))
  tibble::new_tibble(
    tests,
    cell_types = profiles$cell_types, origin = origin, class = "cellverdict_gene_set_tests"
  )
}

# Sets x genes, sparse: 1 for a member.
set_members <- function(sets, genes, min_genes, call) {
  names <- unlist(sets, use.names = FALSE)
  found <- locate_genes(names, genes)
  members <- 1 * Matrix::sparseMatrix(
    rep(seq_along(sets), lengths(sets))[found$name], found$gene,
    dims = c(length(sets), nrow(genes)), dimnames = list(names(sets), NULL)
  )
  most <- max(Matrix::rowSums(members))
  if (most < min_genes) {
    abort_input(c(
      if (most == 0) "{.arg sets} shares no gene with the data.",
      if (most > 0) "No set has {min_genes} genes ({.arg min_genes}) in the data, only {most}.",
      x = "The sets have {.val {utils::head(unique(names), 5)}}.",
      x = "The data has {.val {utils::head(genes$gene, 5)}}.",
      i = "Use sets of the same species and kind of name, or give the data both ids and symbols."
    ), call = call)
  }
  members
}

#' @returns The `sets` that have enough genes; their `statistic` and whether it `is_up`, for each
#'   tested column; the `n_genes` of all sets; and the `best` of the scores' `linear_fits()`.
#' @noRd
fit_gene_sets <- function(pb, units, members, outcomes, min_count, min_genes, threads, call) {
  if (is_logged(pb)) min_count <- NULL
  genes <- linear_fits(pb$counts, list(units), min_count, TRUE, threads, call = call)[[1]]
  varies <- !is.na(genes$estimate[, 1])
  members <- members[, units$genes[genes$genes[varies]], drop = FALSE]
  n_genes <- as.integer(Matrix::rowSums(members))
  sets <- which(n_genes >= min_genes & sum(varies) - n_genes >= min_genes)
  members <- members[sets, , drop = FALSE]
  scores <- as.matrix(members %*% genes$residuals[varies, , drop = FALSE]) / n_genes[sets]
  scored <- new_units(units$design, seq_along(sets), seq_len(ncol(scores)))
  scored$design$unit <- scored$columns
  scored$outcomes <- outcomes
  donors <- linear_fits(scores, list(scored), threads = threads, call = call)[[1]]
  change <- donors$estimate / donors$std_error
  excess <- camera_statistics(members, (genes$estimate / genes$std_error)[varies, , drop = FALSE])
  # On the normal scale, where the two can be compared.
  as_normal <- function(t, freedom) {
    -stats::qnorm(stats::pt(-abs(t), freedom, log.p = TRUE), log.p = TRUE)
  }
  weaker <- pmin(as_normal(change, donors$freedom), as_normal(excess, max(1, sum(varies) - 2)))
  weaker[which(change * excess < 0)] <- 0
  list(
    sets = sets, n_genes = n_genes, is_up = change > 0, statistic = sign(change) * weaker,
    best = donors$best
  )
}

#' Two-sample t statistics of each set's genes against the rest, inflated for their correlation
#' @param statistics Genes x tested columns.
#' @noRd
camera_statistics <- function(members, statistics, correlation = 0.01) {
  n_all <- nrow(statistics)
  n_in <- Matrix::rowSums(members)
  n_out <- n_all - n_in
  centered <- sweep(statistics, 2, colMeans(statistics))
  difference <- as.matrix(members %*% centered) * (1 / n_in + 1 / n_out)
  within <- rep(colSums(centered^2), each = length(n_in)) - difference^2 * n_in * n_out / n_all
  inflation <- 1 + (n_in - 1) * correlation
  unname(difference / sqrt(pmax(within, 0) / (n_all - 2) * (inflation / n_in + 1 / n_out)))
}

set_table <- function(fit, names, cell_type, classes, design) {
  rows <- match(seq_along(names), fit$sets)
  bind_tables(lapply(levels(classes)[-1], function(class) {
    k <- match(class, design$tested)
    column <- function(name) if (is.na(k)) NA_real_ else fit[[name]][rows, k]
    absent <- design$fault %||% if (is.na(k)) "too few donors" else "too few genes"
    tibble::tibble(
      cell_type = cell_type, set = names, class = class, reference = levels(classes)[1],
      n_genes = fit$n_genes %||% NA_integer_, direction = c("down", "up")[1 + column("is_up")],
      statistic = column("statistic"), p_value = 2 * stats::pnorm(-abs(column("statistic"))),
      p_adjusted = NA_real_, status = ifelse(is.na(column("statistic")), absent, "tested")
    )
  }))
}

#' @export
print.cellverdict_gene_set_tests <- function(x, ...) {
  print_tests(x, "gene set tests", c("direction", "p_adjusted"), ...)
}

#' @rdname test_gene_sets
#' @param object The result of `test_gene_sets()`, or some of its rows.
#' @param threshold The adjusted p-value below which a point is filled.
#' @param n_sets How many sets are drawn: those with the smallest p-values.
#' @exportS3Method ggplot2::autoplot cellverdict_gene_set_tests
autoplot.cellverdict_gene_set_tests <- function(object, ..., threshold = 0.05, n_sets = 15) {
  check_no_dots(...)
  check_number(threshold, 0, 1)
  check_count(n_sets)
  tests <- bare_table(object)[order(object$p_value, na.last = NA), ]
  if (nrow(tests) == 0) {
    return(empty_plot("No set was tested"))
  }
  sets <- unique(tests$set)
  tests$set <- factor(tests$set, rev(utils::head(sets, n_sets)))
  tests <- tests[!is.na(tests$set), ]
  tests$evidence <- -log10(pmax(tests$p_value, .Machine$double.xmin))
  tests$found <- tests$p_adjusted < threshold
  classes <- unique(tests$class)
  wrap <- function(names) scales::label_wrap(48)(strtrim(chartr("_", " ", names), 90))
  ggplot2::ggplot(tests, ggplot2::aes(.data$cell_type, .data$set, colour = .data$direction)) +
    ggplot2::geom_point(ggplot2::aes(size = .data$evidence, shape = .data$found)) +
    scale_groups("Direction", c("down", "up")) +
    ggplot2::scale_shape_manual(values = c(`FALSE` = 1, `TRUE` = 16), guide = "none") +
    ggplot2::scale_size_area("-log10 p", max_size = 6) +
    ggplot2::scale_y_discrete(labels = wrap) +
    (if (length(classes) > 1) facet_by("class")) +
    ggplot2::labs(
      title = paste(toString(classes), "against", tests$reference[1]),
      subtitle = paste("Filled: adjusted p <", threshold),
      caption = if (length(sets) > n_sets) paste("The best", n_sets, "of", length(sets), "sets"),
      x = NULL, y = NULL
    ) +
    theme_cellverdict() +
    ggplot2::theme(axis.text.y = ggplot2::element_text(size = 7)) +
    theme_class_axis(rep(unique(tests$cell_type), length(classes)))
}
