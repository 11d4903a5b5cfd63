bulk_of <- function(counts) {
  colnames(counts) <- sprintf("s%02d", seq_len(ncol(counts)))
  pseudobulk(counts, "sample")
}

type_counts <- function(pb, type) pb$counts[, pb$profiles$cell_type == type]

filtered <- function(counts) counts[rowSums(counts >= 5) >= min(10, ncol(counts) / 2), ]

sizes_of <- function(pb, normalization, new_data = pb) {
  learned <- learn_features(pb, feature_spec(normalization, hvg = "naive"))
  unname(attr(predict(learned, new_data), "size_factors")[, 1])
}

counts <- type_counts(small_pseudobulk(n_genes = 3000, n_cell_types = 1, n_cells = 40), "type_1")

test_that("features equal a plain-R version", {
  kept <- filtered(counts)
  complete <- log(kept[rowSums(kept == 0) == 0, ])
  quartiles <- apply(kept, 2, quantile, 0.75)
  sizes <- list(
    cpm = colSums(counts) / 1e6,
    uq = quartiles / exp(mean(log(quartiles))),
    mr = exp(apply(complete - rowMeans(complete), 2, median))
  )
  for (normalization in names(sizes)) {
    logs <- log2(t(kept) / sizes[[normalization]] + 1)
    top <- sort(order(-apply(logs, 2, var))[1:100])
    learned <- learn_features(bulk_of(counts), feature_spec(normalization, "naive", n_genes = 100))
    expect_identical(learned$features$gene, colnames(logs)[top])
    expect_equal(c(predict(learned, bulk_of(counts))), c(scale(logs[, top])))
  }
})

test_that("size factors agree with edgeR and DESeq2", {
  skip_if_not_installed("edgeR")
  skip_if_not_installed("DESeq2")
  kept <- filtered(counts)
  effective <- edgeR::calcNormFactors(kept, method = "upperquartile") * colSums(kept)
  expect_equal(sizes_of(bulk_of(counts), "uq"), effective / exp(mean(log(effective))))
  expect_equal(sizes_of(bulk_of(counts), "mr"), DESeq2::estimateSizeFactorsForMatrix(kept))

  kept[cbind(seq_len(nrow(kept)), rep_len(1:24, nrow(kept)))] <- 0
  kept <- filtered(kept)
  expect_message(sizes <- sizes_of(bulk_of(kept), "mr"), "positive counts")
  expected <- DESeq2::estimateSizeFactorsForMatrix(kept, type = "poscounts")
  expect_equal(sizes, expected / exp(mean(log(expected))))
})

expect_deseq_genes <- function(counts, n_genes) {
  kept <- filtered(round(counts))
  storage.mode(kept) <- "integer"
  enough <- sum(rowMeans(kept) > 5) > 1200
  transform <- if (enough) DESeq2::vst else DESeq2::varianceStabilizingTransformation
  expected <- names(sort(-apply(quietly(transform(kept)), 1, var)))[seq_len(n_genes)]
  learned <- quietly(learn_features(bulk_of(counts), feature_spec(n_genes = n_genes)))
  expect_gte(mean(learned$features$gene %in% expected), 0.98)
  learned$cell_types$trend
}

test_that("variable genes are those of DESeq2's transform", {
  skip_if_not_installed("DESeq2")
  expect_identical(expect_deseq_genes(counts, 500), "parametric")
  expect_deseq_genes(counts[1:600, ], 200)
  # Dispersion that rises with the mean defeats the parametric curve.
  withr::local_seed(1)
  means <- exp(runif(1500, 3, 8))
  rising <- matrix(rnbinom(1500 * 20, mu = means, size = 300 / sqrt(means)), 1500)
  rownames(rising) <- paste0("g", 1:1500)
  expect_identical(expect_deseq_genes(rising, 500), "local")
})

test_that("variable genes are DESeq2's on real data", {
  skip_if_not_installed("DESeq2")
  kuppe <- real_data("kuppe2022_mi_pseudobulk.rds")
  for (type in unique(kuppe$meta$cell_type)) {
    expect_deseq_genes(as.matrix(kuppe$counts[, kuppe$meta$cell_type == type]), 1000)
  }
  expect_deseq_genes(as.matrix(real_data("studies", "tumour.rds")$counts), 3000)
})

test_that("genes can be chosen over all cell types", {
  pb <- small_pseudobulk()
  spec <- function(...) feature_spec("cpm", "naive", ...)
  all <- learn_features(pb, spec(n_genes = 200))$features
  top <- learn_features(pb, spec(n_genes = 50, scope = "all"))$features
  expect_identical(top, all[sort(order(-all$scale)[1:50]), ])
})

test_that("a missing profile takes no part, and becomes the training mean", {
  pb <- small_pseudobulk()
  small <- which(pb$profiles$cell_type == "type_2")[1:3]
  pb$profiles$n_cells[small[1:2]] <- 9L
  pb$counts[, small[3]] <- 0
  expect_message(learned <- learn_features(pb), "3 of 72 profiles are missing")
  values <- predict(learned, pb)[, learned$features$cell_type == "type_2"]
  expect_true(all(values[1:3, ] == 0))
  expect_equal(unname(apply(values[-(1:3), ], 2, sd)), rep(1, ncol(values)))
  pb$counts[, small[1]] <- 1000
  expect_identical(quietly(learn_features(pb)), learned)

  pb$profiles$n_cells[pb$profiles$cell_type == "type_3"][-(1:4)] <- 1L
  expect_message(learned <- learn_features(pb), "type_3 \\(too few profiles\\)")
  expect_false("type_3" %in% learned$features$cell_type)
})

test_that("shallow profiles fall back on totals, and nothing is infinite", {
  shallow <- counts
  shallow[-(1:20), 1] <- 0
  expect_message(sizes <- sizes_of(bulk_of(shallow), "uq"), "fell back on totals")
  expect_equal(sizes, colSums(shallow) / exp(mean(log(colSums(shallow)))))
  for (normalization in c("uq", "mr", "cpm")) {
    learned <- learn_features(bulk_of(counts), feature_spec(normalization))
    expect_true(all(is.finite(predict(learned, bulk_of(shallow)))))
  }
})

test_that("unmeasured genes leave size factors nearly as they were", {
  # The most abundant genes, whose loss would halve a plain total.
  fewer <- bulk_of(counts[-order(-rowSums(counts))[1:300], ])
  for (normalization in c("uq", "mr", "cpm")) {
    sizes <- quietly(sizes_of(bulk_of(counts), normalization, fewer))
    expect_lt(max(abs(log(sizes / sizes_of(bulk_of(counts), normalization)))), 0.1)
  }
})

test_that("bad settings are refused", {
  expect_refusal(feature_spec(normalization = "tmm"), "\"uq\", \"cpm\", \"mr\"")
  expect_refusal(feature_spec(n_genes = 0), "at least 1")
  expect_refusal(learn_features(small_pseudobulk(), feature_spec(min_cells = 1e4)), "No cell type")
  expect_refusal(learn_features(counts), "made by `pseudobulk\\(\\)`")
})
