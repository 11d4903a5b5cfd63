# A block is a piece of a count matrix in the form that Rust borrows (core/src/block.rs).

#' @param genes,cells Which of its part's genes, and of all cells, the block holds.
#' @param indices,pointers 0-based, for a sparse block.
#' @param by_gene Whether the values run gene by gene, not cell by cell.
#' @noRd
new_block <- function(values, genes, cells, indices = NULL, pointers = NULL, by_gene = FALSE) {
  list(
    values = values, indices = indices, pointers = pointers, genes = genes, cells = cells,
    layout = list(genes = length(genes), cells = length(cells), by_gene = by_gene)
  )
}

# A genes x cells matrix as a block, without a copy in the usual cases.
matrix_block <- function(x, cells, genes = seq_len(nrow(x))) {
  if (is.matrix(x)) {
    return(new_block(x, genes, cells))
  }
  if (inherits(x, "dgRMatrix")) {
    return(new_block(x@x, genes, cells, x@j, x@p, by_gene = TRUE))
  }
  x <- as_csc(x)
  new_block(x@x, genes, cells, x@i, x@p)
}

as_csc <- function(x) {
  if (inherits(x, "dgCMatrix")) {
    return(x)
  }
  loadNamespace("Matrix")
  methods::as(methods::as(methods::as(x, "CsparseMatrix"), "generalMatrix"), "dMatrix")
}

# The non-zero values of up to `most` evenly spaced runs (cells, unless the block runs by gene).
sample_runs <- function(block, most = 50) {
  runs <- if (block$layout$by_gene) block$layout$genes else block$layout$cells
  pointers <- block$pointers %||% (length(block$values) / runs * 0:runs)
  lapply(unique(round(seq(1, runs, length.out = min(runs, most)))), function(run) {
    values <- block$values[pointers[run] + seq_len(pointers[run + 1] - pointers[run])]
    values[values != 0]
  })
}
