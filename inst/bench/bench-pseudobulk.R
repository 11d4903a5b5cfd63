# pseudobulk() in memory, beside the product with an indicator matrix.

# Cells in random order, each with `per_cell` genes spread over all of them.
random_cells <- function(n_cells, n_genes, per_cell, n_samples, n_types) {
  pool <- 2000
  rows <- replicate(pool, sort(sample.int(n_genes, per_cell))) - 1L
  counts <- methods::new(
    methods::getClass("dgCMatrix", where = asNamespace("Matrix")),
    i = rep_len(rows, n_cells * per_cell), p = 0:n_cells * as.integer(per_cell),
    x = rep_len(stats::rgeom(1e6 + 3, 0.5) + 1, n_cells * per_cell),
    Dim = as.integer(c(n_genes, n_cells)), Dimnames = list(paste0("g", seq_len(n_genes)), NULL)
  )
  meta <- data.frame(
    sample = paste0("s", sample.int(n_samples, n_cells, replace = TRUE)),
    type = paste0("t", sample.int(n_types, n_cells, replace = TRUE))
  )
  list(counts = counts, meta = meta)
}

bench_in_memory <- function(workload, ..., target) {
  cells <- random_cells(...)
  ours <- function() pseudobulk(cells$counts, "sample", "type", cell_data = cells$meta)
  peer <- function() {
    profile <- interaction(cells$meta$sample, cells$meta$type, drop = TRUE)
    cells$counts %*% Matrix::sparseMatrix(seq_along(profile), as.integer(profile), x = 1)
  }
  stopifnot(sum(ours()$counts) == sum(cells$counts@x))
  report(workload, time_of(ours()), "Matrix product", time_of(peer()), target)
}

bench_in_memory("pseudobulk(), 1e8 values, 400 profiles", 1e5, 2e4, 1000, 40, 10, target = 8)
bench_in_memory("pseudobulk(), 1e8 values, 1,100 profiles", 1e5, 2e4, 1000, 100, 11, target = 8)
bench_in_memory("pseudobulk(), 1e7 values, 100 profiles", 1e4, 2e4, 1000, 20, 5, target = NA)
