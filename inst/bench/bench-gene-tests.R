# test_genes() on one cell type. DESeq2 runs on two workers.
cohort <- function(n_donors, ...) {
  cohort <- simulate_cohort(n_donors, n_genes = 12000, n_cell_types = 1, ..., aggregate = TRUE)
  pseudobulk(cohort, "sample", donor = "donor")
}

deseq2 <- function(pb) {
  data <- DESeq2::DESeqDataSetFromMatrix(pb$counts, as.data.frame(pb$samples), ~condition)
  workers <- BiocParallel::MulticoreParam(2)
  DESeq2::results(DESeq2::DESeq(data, quiet = TRUE, parallel = TRUE, BPPARAM = workers))
}

large <- cohort(260)
plain <- time_of(test_genes(large, "condition"))
if (has_peer("DESeq2")) {
  report("test_genes(), 260 x 12,000", plain, "DESeq2", time_of(deseq2(large)), 15)
}
adjusted <- time_of(test_genes(large, "condition", c("age", "sex")))
report("  with two covariates", adjusted, "ours, without", plain)
paired <- cohort(130, paired = TRUE)
report("  130 paired donors", time_of(test_genes(paired, "condition")), "ours, unpaired", plain)
small <- cohort(26)
report("  26 samples", time_of(test_genes(small, "condition")), "ours, 260", plain)
