# Everything that reads single cells, through each kind of input.
source(file.path(bench_folder, "scaling.R"), local = TRUE)
source(file.path(bench_folder, "files.R"), local = TRUE)

sum_cells <- function(x, ...) pseudobulk(x, "sample", "cell_type", ...)
on_cells <- function(name, ...) command(name, outcome = "condition", sample = "sample", ...)

scale_up("cells", c(900, 30000, 300000), quote({
  simulate <- function() {
    simulate_cohort(30, n_genes = 1500, n_cell_types = 6, n_cells = n / 30, depth = 300)
  }
  cohort <- simulate()
  counts <- cohort$counts
  cells <- data.frame(cohort$cell_data, row.names = colnames(counts))
  sce <- as_sce(cohort)
  wide <- cbind(cohort$embedding, matrix(rnorm(ncol(counts) * 20), ncol = 20))
  rds <- as_rds(cohort)
  delayedAssign("dense", suppressWarnings(as.matrix(counts[1:500, ])))
  delayedAssign("seurat", {
    SeuratObject::CreateSeuratObject(`rownames<-`(counts, 1:1500), meta.data = cells)
  })
  delayedAssign("on_disk", HDF5Array::writeHDF5Array(counts, with.dimnames = TRUE))
  delayedAssign("h5ad_csr", saved(write_bench_h5ad, cohort, "csr", name = ".h5ad"))
  delayedAssign("h5ad_csc", saved(write_bench_h5ad, cohort, "csc", name = ".h5ad"))
  delayedAssign("h5ad_dense", saved(write_bench_h5ad, cohort, "dense", name = ".h5ad"))
  delayedAssign("tenx", saved(write_bench_10x, counts))
}), alist(
  "simulate_cohort()" = simulate(),
  "pseudobulk(), sparse" = sum_cells(counts, cell_data = cells),
  "pseudobulk(), dense" = sum_cells(dense, cell_data = cells),
  "pseudobulk(), SingleCellExperiment" = sum_cells(sce),
  "pseudobulk(), Seurat" = sum_cells(seurat),
  "pseudobulk(), HDF5Array" = sum_cells(on_disk, cell_data = cells),
  "pseudobulk(), .rds" = sum_cells(rds),
  "R's own reading of that .rds" = invisible(readRDS(rds)),
  "pseudobulk(), .h5ad, CSR" = sum_cells(h5ad_csr),
  "pseudobulk(), .h5ad, CSC" = sum_cells(h5ad_csc),
  "pseudobulk(), .h5ad, dense" = sum_cells(h5ad_dense),
  "pseudobulk(), 10x folder" = pseudobulk(tenx, "sample"),
  "rank_cell_types()" = ranks <- rank_cell_types(sce, "condition", "sample", "cell_type"),
  "rank_cell_types(), by cell" =
    rank_cell_types(sce, "condition", "sample", "cell_type", folds_by = "cell"),
  "rank_cell_types(), .h5ad" = rank_cell_types(h5ad_csr, "condition", "sample", "cell_type"),
  "rank_cell_types(), print and plot" = draw(autoplot(print(ranks))),
  "rank-cell-types command" = on_cells("rank-cell-types", input = rds, cell_type = "cell_type"),
  "score_cells()" = scores <- score_cells(sce, "condition", "sample"),
  "score_cells(), one repeat, 30 dimensions" =
    score_cells(sce, "condition", "sample", embedding = wide, repeats = 1),
  "score_cells(), one repeat, NMF" =
    score_cells(sce, "condition", "sample", latent = "nmf", repeats = 1),
  "score_cells(), one repeat, .h5ad" = score_cells(h5ad_csr, "condition", "sample", repeats = 1),
  "score_cells(), print, tidy, augment" = list(print(scores), tidy(scores), augment(scores, sce)),
  "score_cells(), plot" = draw(autoplot(scores)),
  "score_cells(), report" = write_report(scores, tempfile()),
  "score-cells command, one repeat" = on_cells("score-cells", input = rds, repeats = 1),
  "score_markers()" = markers <- score_markers(scores, sce),
  "score_markers(), .h5ad, CSC" = score_markers(scores, h5ad_csc),
  "score_markers(), print and plot" = draw(autoplot(print(markers))),
  "test_neighborhoods()" = tested <- test_neighborhoods(sce, "condition", "sample"),
  "test_neighborhoods(), 30 dimensions" =
    test_neighborhoods(sce, "condition", "sample", embedding = wide),
  "test_neighborhoods(), tidy, augment" = list(print(tested), tidy(tested), augment(tested, sce)),
  "test_neighborhoods(), plot" = draw(autoplot(tested)),
  "test-neighborhoods command" = on_cells("test-neighborhoods", input = rds)
))

# The neighbour search by itself, which users meet only within the functions above.
# Variances that fall off, as those of principal components do, and the hardest case: none do.
scale_up("points", c(1000, 30000, 300000), quote({
  flat <- matrix(rnorm(n * 20), n)
  falling <- flat * rep(1 / 1:20, each = n)
}), alist(
  "Neighbour graph, 20 dimensions" = cellverdict:::find_neighbors(falling, 30, 2),
  "Neighbour graph, no structure" = cellverdict:::find_neighbors(flat, 30, 2)
))
