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

workloads <- data.frame(
  name = c("1e8 values, 400 profiles", "1e8 values, 1,100 profiles", "1e7 values, 100 profiles"),
  cells = c(1e5, 1e5, 1e4), samples = c(40, 100, 20), types = c(10, 11, 5), target = c(8, 8, NA)
)
for (i in seq_len(nrow(workloads))) {
  workload <- workloads[i, ]
  cells <- random_cells(workload$cells, 2e4, 1000, workload$samples, workload$types)
  ours <- time_of(pb <- pseudobulk(cells$counts, "sample", "type", cell_data = cells$meta))
  peer <- time_of({
    profile <- interaction(cells$meta$sample, cells$meta$type, drop = TRUE)
    cells$counts %*% Matrix::sparseMatrix(seq_along(profile), as.integer(profile), x = 1)
  })
  stopifnot(sum(pb$counts) == sum(cells$counts@x))
  report(paste("pseudobulk(),", workload$name), ours, "Matrix product", peer, workload$target)
}
