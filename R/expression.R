# Passes over the log-normalised values of single cells, a block at a time.

#' Counts are scaled to the median cell's total and logged. Values that are logged or centred
#' already, as those of proteins often are, stay as they are and have no `factors`.
#' @returns `measured` is genes x parts, and `part` is that of each cell.
#' @noRd
open_expression <- function(cells, threads, call) {
  parts <- cells$parts()
  for (part in parts) check_unique_genes(part$genes, call)
  united <- unite_genes(lapply(parts, `[[`, "genes"))
  expression <- list(
    parts = parts, rows = united$rows, genes = united$genes$gene, n_cells = cells$n,
    measured = matrix(FALSE, nrow(united$genes), length(parts)), part = rep(NA, cells$n),
    threads = threads, call = call
  )
  for (i in seq_along(parts)) {
    expression$measured[united$rows[[i]], i] <- TRUE
    expression$part[parts[[i]]$cells] <- i
  }
  totals <- matrix(0, 1, cells$n)
  transformed <- FALSE
  each_expression_block(expression, function(block, genes) {
    seen <- engine(
      rs_add_block, totals, block, integer(length(genes)), zero_based(block$cells),
      threads = threads, call = call
    )
    kind <- classify_values(seen, block)
    if (kind == "missing") abort_input("{.arg x} holds NA, NaN or infinite values.", call = call)
    transformed <<- transformed || kind %in% c("negative", "log")
  })
  if (transformed) {
    inform_user(c(i = "The values of {.arg x} are not counts, so they are used as they are."))
    return(expression)
  }
  typical <- stats::median(totals[totals > 0])
  c(expression, list(factors = ifelse(c(totals) > 0, typical / totals, 0)))
}

# Calls `visit(block, its rows among all genes)` on every block.
each_expression_block <- function(expression, visit) {
  for (i in seq_along(expression$parts)) {
    rows <- expression$rows[[i]]
    each_block <- expression$parts[[i]]$each_block
    each_block(function(block) visit(block, rows[block$genes]), threads = expression$threads)
  }
}

in_runs_of_cells <- function(block) {
  if (!block$layout$by_gene) {
    return(block)
  }
  shape <- c(block$layout$cells, block$layout$genes)
  turned <- if (is.null(block$indices)) {
    matrix(block$values, shape[1])
  } else {
    Matrix::sparseMatrix(
      i = block$indices, p = block$pointers, x = as.double(block$values), dims = shape,
      index1 = FALSE
    )
  }
  matrix_block(Matrix::t(turned), block$cells, block$genes)
}

#' @param group Each cell's group, from 1, or NA.
#' @returns 3 x genes x groups: the sums of values, of squares and of products with `score`.
#' @noRd
gene_moments <- function(expression, group, score) {
  sums <- array(0, c(3, length(expression$genes), max(group, na.rm = TRUE)))
  each_expression_block(expression, function(block, genes) {
    members <- split(seq_along(block$cells) - 1L, group[block$cells])
    groups <- as.integer(names(members))
    sums[, genes, groups] <<- sums[, genes, groups] + engine(
      rs_gene_moments, in_runs_of_cells(block), expression$factors[block$cells], members,
      score[block$cells],
      threads = expression$threads
    )
  })
  sums
}

# The dense genes x cells matrix of some genes and cells.
expression_values <- function(expression, genes, cells) {
  values <- matrix(0, length(genes), length(cells))
  each_expression_block(expression, function(block, rows) {
    engine(
      rs_add_block, values, block, zero_based(match(rows, genes)),
      zero_based(match(block$cells, cells)),
      threads = expression$threads
    )
  })
  if (is.null(expression$factors)) {
    return(values)
  }
  log1p(values * rep(expression$factors[cells], each = length(genes)))
}

project_cells <- function(expression, genes, axes) {
  places <- matrix(0, expression$n_cells, ncol(axes))
  each_expression_block(expression, function(block, rows) {
    places[block$cells, ] <<- places[block$cells, ] + engine(
      rs_project_cells, in_runs_of_cells(block), expression$factors[block$cells],
      zero_based(match(rows, genes)), axes,
      threads = expression$threads
    )
  })
  places
}
