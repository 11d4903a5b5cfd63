#' Tables of cell scores, and adding them to a container
#'
#' @param x A result of [score_cells()].
#' @param data The SingleCellExperiment, Seurat object or data frame that was scored. Cells are
#'   matched by name, so it may have been subset or reordered since.
#' @param name The name of the score's column. Those of the other columns start with it.
#' @param ... Must be empty.
#' @returns `tidy()` gives a row for each cell, in the order of the input: `cell`, `sample` and
#'   `score`. With two classes the score runs from about -0.5 to 0.5, and is positive towards the
#'   positive class. With more, it is that of the cell's predicted `class`, which shows confidence
#'   and has no direction; `score_<class>` is the score towards each class.
#'
#'   `glance()` gives one row: the `auc` of held-out donors, the `positive` class (NA with more than
#'   two), `n_cells`, the `n_samples` and `n_donors` trained on, `folds_by`, `folds` and `repeats`.
#'
#'   `augment()` gives `data` with the scores among its cell annotations.
#' @examples
#' cohort <- simulate_cohort(16, n_genes = 50, n_cells = 100, abundance = 3, seed = 1)
#' scores <- score_cells(cohort, "condition", "sample", repeats = 1, tune = 1)
#' glance(scores)
#' augment(scores, cohort$cell_data)
#' @name cell-scores-methods
NULL

#' @rdname cell-scores-methods
#' @export
tidy.cellverdict_scores <- function(x, ...) {
  check_no_dots(...)
  x$cells
}

#' @rdname cell-scores-methods
#' @export
glance.cellverdict_scores <- function(x, ...) {
  check_no_dots(...)
  used <- !is.na(x$classes)
  tibble::tibble(
    auc = x$auc, positive = if (nlevels(x$classes) == 2) levels(x$classes)[2] else NA_character_,
    n_cells = nrow(x$cells), n_samples = sum(used),
    n_donors = length(unique(x$samples$donor[used])),
    folds_by = x$settings$folds_by, folds = max(x$forests$fold), repeats = x$settings$repeats
  )
}

#' @rdname cell-scores-methods
#' @export
augment.cellverdict_scores <- function(x, data, ..., name = "score") {
  check_no_dots(...)
  check_required(data)
  check_string(name)
  columns <- x$cells[-(1:2)]
  names(columns) <- paste0(name, sub("^class$", "_class", sub("^score", "", names(columns))))
  add_cell_columns(x, columns, data)
}

#' @export
print.cellverdict_scores <- function(x, ...) {
  row <- glance(x)
  print_lines(
    "<cell scores> {big_number(row$n_cells)} cells;
     {row$n_samples} samples of {row$n_donors} donors",
    "Classes: {.val {few(levels(x$classes))}}",
    if (!is.na(row$positive)) "Positive: {.val {row$positive}}",
    "AUC of held-out donors: {sprintf('%.2f', x$auc)}
     ({row$folds} folds, {row$repeats} repeat{?s})",
    if (row$folds_by == "cell") "The scores are from folds over cells, so they tell donors apart."
  )
  invisible(x)
}
