# pseudobulk() of a gzip .h5ad with a million cells, beside only reading its matrix. The file takes
# a minute to make, so it is kept in the folder that CELLVERDICT_BENCH_FILES names, if that is set.

write_atlas <- function(path, n_cells = 1e6) {
  cohort <- simulate_cohort(
    n_donors = 200, n_cells = n_cells / 200, n_genes = 12000, n_cell_types = 10, depth = 130,
    seed = 1
  )
  file <- rhdf5::H5Fcreate(path)
  on.exit(rhdf5::H5Fclose(file))
  put_group <- function(name, ...) {
    group <- rhdf5::H5Gcreate(file, name)
    on.exit(rhdf5::H5Gclose(group))
    values <- list(...)
    for (key in names(values)) rhdf5::h5writeAttribute(values[[key]], group, key)
  }
  put_numbers <- function(name, values, type) {
    rhdf5::h5createDataset(
      file, name, length(values),
      H5type = type, chunk = 1e5, level = 4, shuffle = FALSE
    )
    rhdf5::h5write(values, file, name)
  }
  put_text <- function(name, values) {
    suppressMessages(rhdf5::h5write(values, file, name, variableLengthString = TRUE))
  }
  counts <- cohort$counts
  put_group("X", `encoding-type` = "csr_matrix", shape = rev(dim(counts)))
  put_numbers("X/data", counts@x, "H5T_IEEE_F32LE")
  put_numbers("X/indices", counts@i, "H5T_STD_I32LE")
  put_numbers("X/indptr", counts@p, "H5T_STD_I64LE")
  put_group("var", `_index` = "_index")
  put_text("var/_index", rownames(counts))
  columns <- c("sample", "donor", "condition", "sex", "cell_type")
  put_group("obs", `_index` = "_index", `column-order` = columns)
  put_text("obs/_index", colnames(counts))
  for (name in columns) {
    values <- factor(cohort$cell_data[[name]])
    put_group(paste0("obs/", name), `encoding-type` = "categorical")
    put_numbers(paste0("obs/", name, "/codes"), as.integer(values) - 1L, "H5T_STD_I16LE")
    put_text(paste0("obs/", name, "/categories"), levels(values))
  }
}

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

atlas <- file.path(Sys.getenv("CELLVERDICT_BENCH_FILES", tempdir()), "atlas.h5ad")
# Loaded here, so that whichever is timed first does not pay for it.
loadNamespace("rhdf5")
if (!file.exists(atlas)) write_atlas(atlas)
report(
  "pseudobulk(), gzip .h5ad, 1e6 cells",
  time_of(suppressMessages(pseudobulk(atlas, "sample", "cell_type"))),
  "only reading it", time_of(only_read(atlas)), 1 / 1.2
)
if (file.exists("/proc/self/status")) {
  memory <- callr::r(measure_memory, list(atlas))
  stopifnot(memory$total == only_read(atlas, total = TRUE))
  cat(sprintf(
    "  peak memory %.0f MB: the output's %.0f MB + %.0f MB (target + 500)\n",
    memory$peak, memory$output, memory$peak - memory$output
  ))
}
