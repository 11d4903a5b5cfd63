# Writes simulated cohorts as the files that the benchmarks read.

# `layout` is "csr", "csc" or "dense".
write_bench_h5ad <- function(cohort, layout, path) {
  file <- rhdf5::H5Fcreate(path)
  on.exit(rhdf5::H5Fclose(file))
  put_group <- function(name, ...) {
    group <- rhdf5::H5Gcreate(file, name)
    on.exit(rhdf5::H5Gclose(group))
    values <- list(...)
    for (key in names(values)) rhdf5::h5writeAttribute(values[[key]], group, key)
  }
  put_numbers <- function(name, values, type, size = length(values), chunk = 1e5) {
    rhdf5::h5createDataset(
      file, name, size,
      H5type = type, chunk = pmin(chunk, size), level = 4, shuffle = FALSE
    )
    rhdf5::h5write(values, file, name)
  }
  put_text <- function(name, values) {
    suppressMessages(rhdf5::h5write(values, file, name, variableLengthString = TRUE))
  }
  counts <- cohort$counts
  if (layout == "dense") {
    put_numbers("X", as.matrix(counts), "H5T_IEEE_F32LE", dim(counts), c(200, 500))
  } else {
    runs <- if (layout == "csr") counts else Matrix::t(counts)
    put_group("X", `encoding-type` = paste0(layout, "_matrix"), shape = rev(dim(counts)))
    put_numbers("X/data", runs@x, "H5T_IEEE_F32LE")
    put_numbers("X/indices", runs@i, "H5T_STD_I32LE")
    put_numbers("X/indptr", runs@p, "H5T_STD_I64LE")
  }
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

write_bench_10x <- function(counts, path) {
  dir.create(path)
  Matrix::writeMM(counts, file.path(path, "matrix.mtx"))
  writeLines(paste(rownames(counts), rownames(counts), sep = "\t"), file.path(path, "genes.tsv"))
  writeLines(colnames(counts), file.path(path, "barcodes.tsv"))
}
