# pseudobulk() of gzip .h5ad files at a real depth, beside rhdf5 only reading their matrices. The
# largest is kept in the folder that CELLVERDICT_BENCH_FILES names, if that is set.
source(file.path(bench_folder, "files.R"), local = TRUE)

# The total of the counts, read in pieces that fit the chunks, and nothing of the annotations.
only_read <- function(path, total = FALSE) {
  n <- max(rhdf5::h5read(path, "X/indptr", bit64conversion = "double"))
  sum(vapply(seq(1, n, 4e6), FUN.VALUE = 0, function(start) {
    read <- function(name) rhdf5::h5read(path, name, start = start, count = min(4e6, n - start + 1))
    read("X/indices")
    values <- read("X/data")
    if (total) sum(values) else 0
  }))
}

# The peak memory of a whole R process, on Linux.
measure_memory <- function(path) {
  pb <- suppressMessages(cellverdict::pseudobulk(path, "sample", "cell_type"))
  peak <- grep("^VmHWM", readLines("/proc/self/status"), value = TRUE)
  list(
    total = sum(pb$counts), output = 8 * length(pb$counts) / 1e6,
    peak = as.numeric(gsub("\\D", "", peak)) * 1024 / 1e6
  )
}

atlas <- file.path(Sys.getenv("CELLVERDICT_BENCH_FILES", tempdir()), "deep-atlas.h5ad")
# Loaded here, so that whichever is timed first does not pay for it.
loadNamespace("rhdf5")
if (!file.exists(atlas)) {
  write_bench_h5ad(layout = "csr", path = atlas, simulate_cohort(
    n_donors = 60, n_cells = 1000, n_genes = 12000, n_cell_types = 10, depth = 4200, seed = 1
  ))
}
sum_files <- function(paths) suppressMessages(pseudobulk(paths, "sample", "cell_type"))
pointers <- rhdf5::h5read(atlas, "X/indptr", bit64conversion = "double")
report(
  sprintf("pseudobulk(), .h5ad, 60,000 cells x %.0f non-zeros", mean(diff(pointers))),
  time_of(sum_files(atlas)), "only reading it", time_of(only_read(atlas)), 4
)
if (file.exists("/proc/self/status")) {
  memory <- callr::r(measure_memory, list(atlas))
  stopifnot(memory$total == only_read(atlas, total = TRUE))
  cat(sprintf(
    "  peak memory %.0f MB: the output's %.0f MB + %.0f MB (target + 500)\n",
    memory$peak, memory$output, memory$peak - memory$output
  ))
}

# The other layouts, with fewer and deeper cells.
cohort <- simulate_cohort(50, n_genes = 6000, n_cells = 600, n_cell_types = 10, depth = 2500)
only_read_dense <- function(path) {
  size <- dim(cohort$counts)
  for (start in seq(1, size[2], 500)) {
    rhdf5::h5read(path, "X", start = c(1, start), count = pmin(size - c(0, start - 1), c(Inf, 500)))
  }
}
for (layout in c("csc", "dense")) {
  path <- tempfile(fileext = ".h5ad")
  write_bench_h5ad(cohort, layout, path)
  report(
    paste0("pseudobulk(), gzip .h5ad, 30,000 cells, ", layout),
    time_of(sum_files(path)), "only reading it",
    time_of(if (layout == "dense") only_read_dense(path) else only_read(path))
  )
}

cohort <- simulate_cohort(500, n_genes = 2000, n_cells = 200, n_cell_types = 5, depth = 400)
donors <- split(seq_len(ncol(cohort$counts)), cohort$cell_data$sample)
paths <- vapply(unname(donors), FUN.VALUE = "", function(cells) {
  path <- tempfile(fileext = ".h5ad")
  donor <- list(counts = cohort$counts[, cells], cell_data = cohort$cell_data[cells, ])
  write_bench_h5ad(donor, "csr", path)
  path
})
report("pseudobulk(), 500 .h5ad files of 200 cells", time_of(sum_files(paths)), "10 ms each", 5, 1)

genes <- sprintf("ENSG%011d", 1:30000)
counts <- matrix(rnbinom(30000 * 500, 3, mu = exp(rnorm(30000, 3, 2))), 30000)
path <- tempfile(fileext = ".csv")
data.table::fwrite(data.frame(gene = genes, counts), path)
report(
  "pseudobulk(), CSV of 30,000 genes x 500 samples", time_of(pseudobulk(path, "sample")),
  "fread", time_of(data.table::fread(path, nThread = 2)), 1 / 1.5
)
