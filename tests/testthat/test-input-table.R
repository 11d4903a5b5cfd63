random_counts <- function(n_genes = 40, n_samples = 4) {
  names <- list(paste0("G", seq_len(n_genes)), paste0("S", seq_len(n_samples)))
  matrix(as.double(rnbinom(n_genes * n_samples, mu = 300, size = 1)), n_genes, dimnames = names)
}
counts <- withr::with_seed(1, random_counts())
genes <- rownames(counts)

table_lines <- function(..., sep = "\t", header = TRUE) {
  table <- data.frame(..., check.names = FALSE)
  c(if (header) paste(names(table), collapse = sep), do.call(paste, c(unname(table), sep = sep)))
}
folder <- withr::local_tempdir()
saved <- function(lines, name = "counts.tsv", connect = file, end = "\n") {
  path <- file.path(folder, name)
  dir.create(dirname(path), showWarnings = FALSE)
  writeLines(lines, withr::local_connection(connect(path, "wb")), end)
  path
}
read_counts <- function(x, sample = "sample", ...) {
  pb <- quietly(pseudobulk(x, sample, ...))
  `colnames<-`(pb$counts, pb$profiles$sample)
}
each_sample <- function(write) vapply(colnames(counts), write, "", USE.NAMES = FALSE)

test_that("a random table in a random layout is read back", {
  withr::local_seed(1)
  for (i in 1:60) {
    maybe <- function(x) if (runif(1) < 0.4) x
    x <- random_counts(sample(c(3, 30, 200), 1), sample(2:5, 1))
    rownames(x) <- maybe(sample(1e4, nrow(x))) %||% rownames(x)
    colnames(x) <- maybe(100 + seq_len(ncol(x))) %||% colnames(x)
    notes <- list(Chr = "X", Start = 5, gene_name = "a", Length = 900, Total = rowSums(x))
    notes <- sample(notes, sample(0:5, 1))
    columns <- c(list(gene_id = rownames(x)), sample(c(asplit(x, 2), notes)))
    sep <- sample(c("\t", ",", ";"), 1)
    lines <- table_lines(lapply(columns, as.vector), sep = sep)
    lines <- c(
      maybe("# Program:featureCounts v2.0.1; Command:\"featureCounts\" \"-a\""),
      maybe(c("Raw counts of the cohort", maybe(""))), lines,
      maybe(sub("^[^\t,;]*", "__no_feature", lines[2])), maybe("")
    )
    path <- saved(lines, "random.csv.gz", sample(c(file, gzfile), 1)[[1]], maybe("\r\n") %||% "\n")
    expect_identical(read_counts(path), x, label = paste(utils::head(lines, 5), collapse = "\n"))
  }
})

test_that("tallies are no genes, in any container", {
  for (tallies in list(c("__no_feature", "__ambiguous"), c("no_feature", "N_unmapped", "Total"))) {
    x <- rbind(counts, matrix(9e4, length(tallies), 4, dimnames = list(tallies)))
    inputs <- list(x, as_csc(x), as.data.frame(x), saved(table_lines(gene = rownames(x), x)))
    for (input in inputs) expect_identical(read_counts(input), counts)
    expect_identical(quietly(as_value_matrix(x, "x", NULL)), counts)
  }
  skip_if_not_installed("SummarizedExperiment")
  se <- SummarizedExperiment::SummarizedExperiment(x, colData = data.frame(sample = colnames(x)))
  expect_identical(read_counts(se), counts)
})

test_that("annotations, row numbers and numeric ids are no samples", {
  expect_identical(read_counts(cbind(Length = 900, counts)), counts)
  expect_identical(read_counts(data.frame(Chr = "1", counts, S1_FPKM = 0.5)), counts)
  expect_identical(read_counts(saved(table_lines(counts, gene = genes))), counts)
  numbered <- capture.output(write.csv(data.frame(gene = genes, counts, row.names = NULL)[-2, ]))
  expect_identical(read_counts(saved(numbered)), counts[-2, ])
  expect_identical(read_counts(read.csv(text = numbered)), counts[-2, ])
  entrez <- `rownames<-`(counts, 7 * 1:40)
  for (name in c("GeneID", "X", "unusual")) {
    table <- data.frame(7 * 1:40, counts, row.names = NULL)
    expect_identical(read_counts(set_names(table, c(name, colnames(counts)))[-3, ]), entrez[-3, ])
  }
  path <- saved(table_lines(gene_id = sprintf("ENSG%011d", 1:40), gene_name = genes, counts))
  expect_identical(quietly(pseudobulk(path, "sample"))$genes$symbol, genes)
})

test_that("each program's file for a sample is called after that sample", {
  htseq <- each_sample(function(s) {
    saved(c(table_lines(genes, counts[, s], header = FALSE), "__no_feature\t9"), paste0(s, ".txt"))
  })
  expect_identical(read_counts(htseq), counts)
  expect_identical(colnames(read_counts(c(a = htseq[1], b = htseq[2]))), c("a", "b"))
  estimates <- counts + c(0, 0, 0.5, 0)
  layouts <- list(
    "/quant.sf" = c("Name", "Length", "EffectiveLength", "TPM", "NumReads"),
    "/abundance.tsv" = c("target_id", "length", "eff_length", "tpm", "est_counts"),
    ".genes.results" = c("gene_id", "length", "effective_length", "FPKM", "expected_count")
  )
  for (name in names(layouts)) {
    paths <- each_sample(function(s) {
      columns <- set_names(list(genes, 900, 750.5, 1.25, estimates[, s]), layouts[[name]])
      saved(table_lines(columns), paste0(s, name))
    })
    expect_identical(read_counts(paths, fractional = TRUE), estimates)
    expect_refusal(read_counts(paths), "fractional = TRUE")
  }
})

test_that("STAR's column is that of the library's strand", {
  star <- function(first, second) {
    each_sample(function(s) {
      x <- counts[, s]
      lines <- table_lines(genes, x, first * x, second * x, header = FALSE)
      tallies <- c("N_unmapped\t7\t7\t7", "N_noFeature\t1\t9\t2")
      saved(c(tallies, lines), paste0(s, "ReadsPerGene.out.tab"))
    })
  }
  expect_identical(read_counts(star(2, 3)), counts)
  expect_identical(read_counts(star(2, 0)), 2 * counts)
  expect_identical(read_counts(star(0, 3)), 3 * counts)
  expect_identical(read_counts(star(0, 3), assay = "unstranded"), counts)
})

test_that("several tables are samples side by side, unless their columns are cells", {
  write <- function(x) {
    c(saved(table_lines(gene = genes, x[, 1:2]), "a.tsv"),
      saved(table_lines(gene = rev(genes), x[40:1, 3:4]), "b.tsv"))
  }
  expect_identical(read_counts(write(counts)), counts)
  paths <- write(`colnames<-`(counts, c("x", "y", "x", "y")))
  expect_refusal(read_counts(paths), "repeat the column names")
  expect_equal(read_counts(paths, c("file", "sample")), counts, ignore_attr = TRUE)
  sums <- cbind(rowSums(counts[, 1:2]), rowSums(counts[, 3:4]))
  expect_equal(read_counts(paths, "file"), sums, ignore_attr = TRUE)
  paths <- write(`colnames<-`(counts, paste0("AACCGGTT", c("A", "C"))[c(1, 2, 1, 2)]))
  expect_equal(read_counts(paths), sums, ignore_attr = TRUE)
})

test_that("a workbook with a title, and thousands points, give the counts", {
  points <- formatC(1000 * counts, format = "d", big.mark = ".", decimal.mark = ",")
  expect_identical(read_counts(saved(table_lines(gene = genes, points, sep = ";"))), 1000 * counts)
  expect_refusal(read_counts(saved(c("gene;a;b", "A;12.000;5", "B;7;3.000"))), "or thousands")
  skip_if_not_installed("readxl")
  skip_if_not_installed("openxlsx")
  book <- openxlsx::createWorkbook()
  openxlsx::addWorksheet(book, "Counts")
  openxlsx::writeData(book, 1, "Table S1")
  openxlsx::writeData(book, 1, counts, startRow = 3, rowNames = TRUE)
  openxlsx::saveWorkbook(book, path <- scratch_path("counts.xlsx"))
  expect_identical(read_counts(path), counts)
})

test_that("ragged, dirty, headless and empty tables are refused with the place", {
  lines <- table_lines(gene = genes, counts)
  refused <- function(lines, pattern) expect_refusal(read_counts(saved(lines)), pattern)
  refused(replace(lines, 2, "G1\t5\t6"), "no count for \"G1\" in column \"S3\"")
  refused(replace(lines, 2, "G1\t1\t2\t3\t4\t5"), "\"G1\" has more fields")
  refused(replace(lines, 2, "G1\tabout 1\t2\t3\t4"), "\"about 1\" for \"G1\"")
  refused(lines[-1], "needs a header")
  refused(lines[1], "no rows")
  gap <- saved(replace(lines, 2, "G1\t1\t2\t3\t"))
  expect_identical(unname(read_gene_table(gap, "x", NULL)[1, ]), c(1:3, NA))
  expect_refusal(read_counts(gap), "holds NA")
  refused(table_lines(counts), "needs gene names")
  expect_refusal(read_counts(0 * counts), "only zeros")
})

test_that("a compressed table is read whole or not at all", {
  for (connect in c(gzfile, bzfile, xzfile)) {
    path <- saved(table_lines(gene = genes, counts), "counts.tsv.gz", connect)
    expect_identical(read_counts(path), counts)
    bytes <- readBin(path, "raw", file.size(path))
    for (size in round(seq(20, length(bytes) - 1, length.out = 8))) {
      writeBin(bytes[seq_len(size)], path)
      expect_refusal(read_counts(path), "truncated")
    }
  }
})

test_that("FPKM is never taken for estimated counts", {
  withr::local_seed(1)
  x <- random_counts(500) * round(exp(rnorm(500, 1, 2)))
  fpkm <- 1e6 * proportions(x, 2) / runif(500, 0.5, 8)
  for (values in list(fpkm, round(fpkm / 200, 2))) {
    error <- expect_error(read_counts(values), "FPKM")
    expect_no_match(conditionMessage(error), "fractional")
  }
  expect_refusal(read_counts(fpkm / 200, fractional = TRUE), "normalised")
})

test_that("a forked worker reads a large table after its parent has", {
  skip_on_os("windows")
  path <- scratch_path("wide.csv")
  counts <- matrix(1:1e6, 5000)
  data.table::fwrite(data.frame(gene = paste0("g", 1:5000), counts), path, nThread = 1)
  total <- function() sum(pseudobulk(path, "sample", threads = 2)$counts)
  expect_equal(total(), sum(as.double(counts)))
  worker <- parallel::mcparallel(total())
  # A worker that hangs must not hang the tests.
  result <- parallel::mccollect(worker, wait = FALSE, timeout = 60)
  if (is.null(result)) tools::pskill(worker$pid, tools::SIGKILL)
  expect_equal(result[[1]], sum(as.double(counts)))
})
