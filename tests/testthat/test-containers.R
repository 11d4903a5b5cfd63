toy <- toy_cells()
embedding <- matrix(as.double(1:240), 120, dimnames = list(colnames(toy$counts), c("PC_1", "PC_2")))

expect_same_cells <- function(x, ...) {
  fields <- c("counts", "profiles", "genes")
  expect_identical(read_pseudobulk(x, ...)[fields], toy_pseudobulk(toy)[fields])
}

new_seurat <- function() {
  skip_if_not_installed("SeuratObject")
  SeuratObject::CreateSeuratObject(as_csc(toy$counts), meta.data = toy$meta)
}

new_split_seurat <- function(layers) {
  skip_if_not_installed("SeuratObject", "5.0.0")
  assay <- SeuratObject::CreateAssay5Object(counts = lapply(layers, as_csc))
  SeuratObject::CreateSeuratObject(assay, meta.data = toy$meta)
}

test_that("Bioconductor's containers equal the matrix", {
  skip_if_not_installed("SingleCellExperiment")
  assays <- list(logcounts = log1p(toy$counts), counts = as_csc(toy$counts))
  sce <- SingleCellExperiment::SingleCellExperiment(
    assays,
    colData = toy$meta, reducedDims = list(PCA = embedding)
  )
  expect_same_cells(sce)
  unnamed <- SummarizedExperiment::SummarizedExperiment(list(toy$counts), colData = toy$meta)
  expect_same_cells(unnamed)
  expect_identical(open_cells(sce)$embedding(open_cells(sce)$embeddings), embedding)
  expect_refusal(read_pseudobulk(sce, assay = "logcounts"), "\"logcounts\" holds log-transformed")
  expect_refusal(read_pseudobulk(sce, assay = "umi"), "no assay \"umi\".*logcounts.*counts")

  toy$meta$type <- rev(toy$meta$type)
  expect_sums(read_pseudobulk(sce, cell_data = toy$meta[120:1, ]), toy)
})

test_that("a Seurat object gives its RNA counts, not those of the default assay", {
  x <- new_seurat()
  x[["pca"]] <- SeuratObject::CreateDimReducObject(embedding, key = "PC_", assay = "RNA")
  suppressWarnings(x[["integrated"]] <- SeuratObject::CreateAssayObject(data = log1p(toy$counts)))
  SeuratObject::DefaultAssay(x) <- "integrated"
  expect_same_cells(x)
  expect_identical(open_cells(x)$embedding("pca"), embedding)
  expect_refusal(
    read_pseudobulk(x, assay = "integrated"),
    "no counts in assay \"integrated\".*RNA \\(counts.*integrated \\(data\\)"
  )
})

test_that("split layers are all read, aligned by cell and gene name", {
  odd <- seq(1, 120, 2)
  x <- new_split_seurat(list(a = toy$counts[, odd], b = toy$counts[30:1, rev(odd + 1)]))
  expect_same_cells(x)
})

test_that("layers that share cells are refused", {
  x <- new_split_seurat(list(genes = toy$counts[1:20, ], peaks = toy$counts[21:30, ]))
  expect_refusal(read_pseudobulk(x), "share cells")
})
