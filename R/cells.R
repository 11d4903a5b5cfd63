# Every input is opened as `cells`, so that analyses need not know where cells come from.

#' @param n The number of cells.
#' @param columns The names of the cell annotations.
#' @param column A function from one of those names to a vector with a value for each cell.
#' @param parts A function of no arguments that returns a list of `new_part()`. It is called only
#'   by analyses that need counts.
#' @param ids A function of no arguments that returns the cells' names, or `NULL`.
#' @param embeddings The names of the embeddings.
#' @param embedding A function from one of those names to a cells x dimensions matrix.
#' @noRd
new_cells <- function(n, columns, column, parts, ids, embeddings = NULL, embedding = NULL) {
  list(
    n = n, columns = columns, column = column, parts = parts, ids = ids,
    embeddings = as.character(embeddings), embedding = embedding
  )
}

#' Counts that share one list of genes
#'
#' @param genes From `new_gene_table()`.
#' @param origin Where the counts are, for messages.
#' @param each_block A function that calls its argument on every `new_block()` in turn.
#' @param cells Which of all cells the part holds.
#' @noRd
new_part <- function(genes, cells, origin, each_block) {
  list(genes = genes, cells = cells, origin = origin, each_block = each_block)
}

open_cells <- function(x, cell_data = NULL, assay = NULL, sample = NULL, call = caller_env()) {
  force(call)
  check_string(assay, allow_null = TRUE, call = call)
  if (is_count_matrix(x)) {
    return(matrix_cells(x, cell_data, sample, call))
  }
  if (!is.null(cell_data)) {
    abort_input("{.arg cell_data} goes with a matrix; {.arg x} has annotations.", call = call)
  }
  if (inherits(x, "cellverdict_cohort")) {
    cohort_cells(x, call)
  } else if (inherits(x, "Seurat")) {
    seurat_cells(x, assay, call)
  } else if (inherits(x, "SummarizedExperiment")) {
    sce_cells(x, assay, call)
  } else {
    abort_argument(x, "a SingleCellExperiment, a Seurat object or a matrix of counts", "x", call)
  }
}

is_count_matrix <- function(x) {
  (is.matrix(x) && is.numeric(x)) || (isS4(x) && inherits(x, "Matrix"))
}

# Cells whose annotations are already a table in memory.
table_cells <- function(table, parts, ids, ...) {
  new_cells(nrow(table), names(table), function(name) table[[name]], parts, function() ids, ...)
}

cohort_cells <- function(x, call) {
  parts <- matrix_cells(x$counts, x$cell_data, NULL, call)$parts
  embeddings <- if (!is.null(x$embedding)) "PCA"
  table_cells(x$cell_data, parts, colnames(x$counts), embeddings, function(name) x$embedding)
}

matrix_part <- function(x, genes, cells, origin, call) {
  if (!is_count_matrix(x)) {
    abort_input("Counts must be a numeric matrix, but {origin} is {describe(x)}.", call = call)
  }
  new_part(genes, cells, origin, function(visit) visit(matrix_block(x, cells)))
}

matrix_cells <- function(x, cell_data, sample, call) {
  if (is.null(cell_data)) {
    if (is.null(colnames(x)) || !is_string(sample)) {
      abort_input("A matrix needs {.arg cell_data}, with a row for each column.", call = call)
    }
    cell_data <- tibble::new_tibble(set_names(list(colnames(x)), sample))
  }
  if (inherits(cell_data, "DataFrame")) cell_data <- as.data.frame(cell_data, optional = TRUE)
  if (!is.data.frame(cell_data)) abort_argument(cell_data, "a data frame", "cell_data", call)
  if (nrow(cell_data) != ncol(x)) {
    abort_input(c(
      "{.arg cell_data} must have a row for each column of {.arg x}.",
      x = "It has {nrow(cell_data)} row{?s}, and {.arg x} has {ncol(x)} column{?s}.",
      i = if (nrow(cell_data) == nrow(x)) "Genes go in rows: transpose {.arg x} with {.fn t}."
    ), call = call)
  }
  parts <- function() {
    genes <- new_gene_table(rownames(x), call = call)
    list(matrix_part(x, genes, seq_len(ncol(x)), "the matrix", call))
  }
  table_cells(in_column_order(cell_data, colnames(x)), parts, colnames(x))
}

# Rows go by position, unless their names are the cells' own in another order.
in_column_order <- function(cell_data, ids) {
  named <- .row_names_info(cell_data, 0L)
  if (!is.character(named) || is.null(ids) || identical(named, ids)) {
    return(cell_data)
  }
  rows <- match(ids, named)
  if (anyNA(rows) || anyDuplicated(rows)) cell_data else cell_data[rows, , drop = FALSE]
}

cell_labels <- function(cells, name, call = caller_env()) {
  values <- cells$column(name)
  if (!is_plain_column(values)) {
    abort_input("Column {.val {name}} must hold labels, not {describe(values)}.", call = call)
  }
  values
}

is_plain_column <- function(values) {
  is.atomic(values) && !is.null(values) && length(dim(values)) < 2
}
