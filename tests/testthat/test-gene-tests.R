test_deseq2 <- function(...) test_genes(..., method = "deseq2")

expect_like_deseq2 <- function(pb, design, ours, name = "condition_disease_vs_control") {
  skip_if_not_installed("DESeq2")
  samples <- as.data.frame(pb$samples)
  samples$age <- as.vector(scale(samples$age))
  peer <- quietly(suppressWarnings(DESeq2::DESeqDataSetFromMatrix(pb$counts, samples, design)))
  peer <- DESeq2::results(quietly(DESeq2::DESeq(peer, quiet = TRUE)), name = name)
  expect_equal(ours$base_mean, peer$baseMean, tolerance = 1e-6)
  expect_gte(mean(abs(ours$statistic - peer$stat) < 0.05, na.rm = TRUE), 0.99)
  expect_equal(ours$log2_fold_change, peer$log2FoldChange, tolerance = 0.005)
  expect_equal(is.na(ours$p_value), is.na(peer$pvalue))
  expect_equal(which(ours$p_adjusted < 0.05), which(peer$padj < 0.05))
}

test_that("statistics, outliers and calls agree with DESeq2", {
  for (n in c(10, 20)) {
    pb <- small_pseudobulk(n_donors = n, n_cell_types = 1, n_genes = 300, depth = 100)
    pb$counts[1:5, 2] <- 1e4
    pb$counts[6, ] <- 0
    pb$counts[7, pb$samples$condition == "disease"] <- 0
    ours <- test_deseq2(pb, "condition")
    # Five samples of a class can flag an outlier, and ten can replace it.
    expect_equal(ours$status[1:6] == "outlier", c(rep(n == 10, 5), FALSE))
    expect_equal(ours$status[6], "no counts")
    expect_like_deseq2(pb, ~condition, ours)
  }
})

test_that("covariates, paired donors and three classes agree with DESeq2", {
  pb <- small_pseudobulk(n_cell_types = 1, classes = c("control", "disease", "other"), depth = 100)
  ours <- test_deseq2(pb, "condition", c("age", "sex"))
  expect_equal(unique(paste(ours$class, ours$reference)), c("disease control", "other control"))
  expect_like_deseq2(pb, ~ age + sex + condition, ours[ours$class == "disease", ])

  pb <- small_pseudobulk(n_donors = 6, n_cell_types = 1, paired = TRUE, donor_sd = 1)
  expect_message(ours <- test_deseq2(pb, "condition", "sex"), "paired by donor")
  expect_like_deseq2(pb, ~ donor + condition, ours)
})

test_that("independent filtering agrees with DESeq2", {
  skip_if_not_installed("DESeq2")
  withr::local_seed(1)
  means <- rexp(3000)
  p <- ifelse(means > 1 & runif(3000) < 0.3, rbeta(3000, 0.2, 10), runif(3000))
  table <- DESeq2::DESeqResults(S4Vectors::DataFrame(baseMean = means, pvalue = p))
  peer <- DESeq2:::pvalueAdjustment(table, TRUE, alpha = 0.1, pAdjustMethod = "BH")
  expect_true(anyNA(peer$padj))
  expect_equal(adjust_after_filtering(p, means, 0.1), peer$padj)
})

test_that("without signal p-values are uniform, even if donors repeat or only some are paired", {
  repeated <- small_pseudobulk(n_donors = 16, effect = 0, samples_per_donor = 4, donor_sd = 1)
  expect_message(tests <- test_deseq2(repeated, "condition"), "Added up 64 samples")
  expect_lt(mean(tests$p_value < 0.05, na.rm = TRUE), 0.12)
  expect_gt(mean(tests$p_value < 0.5, na.rm = TRUE), 0.4)
  repeated$samples$donor <- repeated$samples$sample
  expect_gt(mean(test_deseq2(repeated, "condition")$p_value < 0.05, na.rm = TRUE), 0.2)

  # The Wald test is a little liberal with so few donors. Partial pairing must not add to that.
  rates <- vapply(1:6, FUN.VALUE = c(0, 0), function(seed) {
    null <- function(...) small_pseudobulk(seed, effect = 0, donor_sd = 0.5, ...)
    partly <- subset(null(paired = TRUE), !seq_along(sample) %in% c(seq(1, 15, 2), seq(18, 32, 2)))
    rate <- function(pb) mean(quietly(test_deseq2(pb, "condition"))$p_value < 0.05, na.rm = TRUE)
    c(rate(partly), rate(null()))
  })
  expect_lt(mean(rates[1, ]), mean(rates[2, ]))
})

test_that("planted genes are found with their sign, whatever the threads", {
  pb <- small_pseudobulk()
  tests <- test_genes(pb, "condition", threads = 1)
  found <- merge(attr(pb, "truth")$genes, tests, by = c("cell_type", "gene"))
  expect_true(all(found$p_adjusted < 0.05))
  expect_equal(found$log2_fold_change.y, found$log2_fold_change.x, tolerance = 0.2)
  expect_identical(tests, test_genes(pb, "condition", threads = 2))
  turned <- test_genes(pb, "condition", positive = "control")
  expect_equal(turned$statistic, -tests$statistic, tolerance = 1e-6)
  expect_equal(unique(turned$reference), "disease")
  expect_identical(turned, test_genes(pb, "condition", reference = "disease"))
  expect_output(print(tests), "\"disease\" against \"control\"")
  expect_plot(autoplot(tests))
  expect_plot(autoplot(tests[tests$cell_type == "type_3", ]))
})

test_that("missing profiles are left out, and every cell type keeps its rows", {
  pb <- small_pseudobulk()
  small <- pb$profiles$cell_type == "type_1" & pb$profiles$sample == "D01"
  rare <- pb$profiles$cell_type == "type_3" & pb$profiles$sample > "D13"
  pb$profiles$n_cells[small | rare] <- 3L
  pb$counts[9, 2] <- NA
  expect_message(tests <- test_genes(pb, "condition"), "type_3 \\(too few donors\\)")
  expect_equal(attr(tests, "cell_types"), paste0("type_", 1:3))
  expect_equal(unique(tests$status[tests$cell_type == "type_3"]), "too few donors")
  expect_equal(tests$status[9], "unmeasured")
  without <- test_genes(subset(pb, sample != "D01", cell_types = "type_1"), "condition")
  expect_equal(tests$statistic[1:200], without$statistic)
})

test_that("shallow profiles, few genes and few samples give finite results", {
  withr::local_seed(1)
  counts <- matrix(rnbinom(100 * 12, mu = 0.6, size = 2), 100)
  counts[cbind(1:100, rep_len(1:12, 100))] <- 0
  expect_message(
    tests <- test_deseq2(bulk_of(counts, two_classes(6)), "condition"), "positive counts"
  )
  expect_equal(attr(tests, "fits")$fallback, "positive counts")
  expect_equal(is.finite(tests$statistic), rowSums(counts) > 0)
  for (n_genes in c(1, 3, 50)) {
    counts <- matrix(rnbinom(n_genes * 4, mu = 50, size = 5), n_genes)
    expect_true(all(is.finite(test_deseq2(bulk_of(counts, two_classes(2)), "condition")$statistic)))
  }
})

test_that("a gene that only a small class expresses is tested", {
  withr::local_seed(1)
  counts <- matrix(rnbinom(100 * 44, mu = 40, size = 10), 100)
  counts[1, 1:40] <- 0
  tests <- test_genes(bulk_of(counts, two_classes(c(40, 4))), "condition")
  expect_lt(tests$p_adjusted[1], 1e-6)
  expect_equal(attr(tests, "fits")$genes_tested, 100)
})

test_that("bad designs are refused by name", {
  pb <- small_pseudobulk()
  pb$samples$site <- ifelse(pb$samples$condition == "control", "north", c("south", "east"))
  expect_refusal(test_genes(pb, "condition", c("age", "site")), "confounded with \"site\"")
  expect_refusal(test_genes(pb, "condition", "condition"), "confounded")
  expect_refusal(test_genes(subset(pb, sample < "D14"), "condition"), "disease has 1")
  expect_refusal(test_genes(pb, "condition", min_cells = 1e6), "No cell type can be tested")
  expect_refusal(test_genes(pb, "condition", reference = "well"), "`reference` must be one of")
  expect_refusal(test_genes(pb, "condition", referance = "control"), "Did you mean")
})

test_that("the command writes the same tests", {
  pb <- small_pseudobulk()
  input <- withr::local_tempfile(fileext = ".rds")
  out <- withr::local_tempfile()
  saveRDS(pb, input)
  run <- run_main(
    "test-genes", "--input", input, "--outcome", "condition", "--covariates", "age", "--out", out
  )
  expect_equal(run$status, 0)
  expect_equal(
    read_output(out, "gene_tests.tsv")$p_value, test_genes(pb, "condition", "age")$p_value
  )
  run_main(
    "test-genes", "--input", input, "--outcome", "condition", "--method", "deseq2", "--out", out,
    "--overwrite"
  )
  expect_equal(read_output(out, "gene_tests.tsv")$p_value, test_deseq2(pb, "condition")$p_value)
})

test_that("a subset of genes is normalised by the totals over all genes", {
  withr::local_seed(1)
  counts <- matrix(rnbinom(2000 * 12, mu = 100, size = 50), 2000)
  counts[1:40, 7:12] <- 4 * counts[1:40, 7:12]
  pb <- subset(bulk_of(counts, two_classes(6)), genes = paste0("g", 1:40))
  for (method in c("voom", "deseq2")) {
    tests <- test_genes(pb, "condition", method = method)
    expect_equal(mean(tests$log2_fold_change), 2, tolerance = 0.1)
  }
})

test_that("results print with the strongest first, and keep their order", {
  tests <- test_genes(small_pseudobulk(), "condition")
  best <- tests[order(tests$p_adjusted, tests$p_value)[1], ]
  expect_match(grep("^ 1 ", capture.output(print(tests)), value = TRUE), best$gene)
  expect_equal(tidy(tests)$gene[1:200], sort(unique(tests$gene)))
  expect_output(print(tests[c("gene", "base_mean")]), "gene_001")
})

test_that("two classes without a count are not compared, and empty profiles take no part", {
  set.seed(1)
  counts <- matrix(rpois(100 * 13, 50), 100)
  counts[1, 1:8] <- 0
  samples <- data.frame(condition = rep(c("a", "b", "c"), c(4, 4, 5)))
  whole <- bulk_of(counts, samples)
  pb <- whole
  pb$counts[, 13] <- 0
  for (method in c("voom", "deseq2")) {
    tests <- quietly(test_genes(pb, "condition", method = method, reference = "a"))
    expect_equal(tests$status[tests$gene == pb$genes$gene[1]], c("no counts", "tested"))
    filled <- subset(whole, sample != whole$samples$sample[13])
    expected <- quietly(test_genes(filled, "condition", method = method, reference = "a"))
    expect_equal(tests$p_value, expected$p_value)
  }
})

test_that("estimated counts that round to nothing are none to the count model", {
  set.seed(1)
  counts <- matrix(rpois(100 * 12, 50), 100)
  counts[1, 1:8] <- 0.2
  pb <- bulk_of(counts, data.frame(condition = rep(c("a", "b", "c"), each = 4)), fractional = TRUE)
  tests <- quietly(test_genes(pb, "condition", method = "deseq2", reference = "a"))
  expect_equal(tests$status[tests$gene == "g1"], c("no counts", "tested"))
})
