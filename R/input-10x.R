# Cell Ranger's outputs, as .h5 files and as folders with a Matrix Market file.

tenx_h5_cells <- function(file, assay) {
  groups <- hdf5_list(file, "/", "H5I_GROUP")
  held <- groups[vapply(paste0(groups, "/barcodes", recycle0 = TRUE), hdf5_has, TRUE, file = file)]
  # Before version 3 there was a group for each genome.
  group <- if (length(held) == 1) held else intersect(c("matrix", assay), held)[1]
  if (is.na(group)) {
    abort_input(c(
      "Cannot tell which counts to read in {.file {file$path}}.",
      x = "It holds {length(groups)} group{?s}: {.val {few(groups)}}.",
      i = if (length(held) > 0) "Name a genome in {.arg assay}.",
      i = if (length(held) == 0) "It is neither an .h5ad file nor an output of Cell Ranger."
    ), call = file$call)
  }
  read <- function(name) hdf5_read(file, paste0(group, "/", name))
  features <- if (hdf5_has(file, paste0(group, "/features"))) {
    lapply(paste0("features/", c("id", "name", "feature_type")), read)
  } else {
    lapply(c("genes", "gene_names"), read)
  }
  barcodes <- read("barcodes")
  each_block <- hdf5_sparse_blocks(file, group, c(length(features[[1]]), length(barcodes)))
  tenx_cells(file, features, barcodes, each_block, if (!identical(assay, group)) assay)
}

mtx_pattern <- "matrix\\.mtx(\\.gz)?$"

# A folder may be that of the matrix, or one of Cell Ranger's two above it.
find_mtx <- function(file) {
  folders <- file.path(file$path, c(".", paste0(c("", "outs/"), "filtered_feature_bc_matrix")))
  found <- list.files(folders, mtx_pattern, full.names = TRUE)
  if (length(unique(sub(mtx_pattern, "", found))) != 1) {
    abort_input(c(
      "The folder {.file {file$path}} must hold one {.file matrix.mtx} or {.file matrix.mtx.gz}.",
      x = "It holds {length(dir(file$path))} file{?s}: {.file {few(dir(file$path))}}.",
      i = "To read several files, pass all their paths."
    ), call = file$call)
  }
  found[1]
}

# The three files may share a prefix, as they do in GEO.
tenx_mtx_cells <- function(file, assay) {
  read_beside <- function(names) {
    prefix <- sub(mtx_pattern, "", file$path)
    paths <- paste0(prefix, rep(names, each = 2), c(".tsv.gz", ".tsv"))
    if (!any(file.exists(paths))) {
      abort_input("{.file {file$path}} needs {.file {paths[1]}} beside it.", call = file$call)
    }
    path <- paths[file.exists(paths)][1]
    or_unreadable(file = list(path = path, call = file$call), utils::read.delim(
      text = readLines(path, warn = FALSE, encoding = "UTF-8"), header = FALSE, quote = "",
      colClasses = "character", na.strings = character(), fill = FALSE, strip.white = TRUE
    ))
  }
  features <- read_beside(c("features", "genes"))
  barcodes <- read_beside("barcodes")[[1]]
  each_block <- function(visit, threads = 1) {
    rust <- function(...) or_unreadable(engine(..., threads = threads), file)
    reader <- rust(rs_open_mtx, path.expand(file$path), nrow(features), length(barcodes))
    repeat {
      read <- rust(rs_read_mtx, reader, ceiling(block_size()))
      cells <- read$first_cell + seq_along(read$pointers[-1])
      visit(new_block(read$values, seq_len(nrow(features)), cells, read$indices, read$pointers))
      if (read$is_last) break
      free_spent_blocks()
    }
  }
  tenx_cells(file, features, barcodes, each_block, assay)
}

#' @param features Their ids, and then, where the file has them, their symbols and types.
#' @noRd
tenx_cells <- function(file, features, barcodes, each_block, assay) {
  parts <- function() {
    types <- if (length(features) > 2) features[[3]] else "Gene Expression"
    kept <- rep_len(types == (assay %||% "Gene Expression"), length(features[[1]]))
    if (!any(kept)) {
      abort_input(c(
        "{.file {file$path}} has no {.val {assay %||% 'Gene Expression'}} features.",
        i = "{.arg assay} can be {.or {.val {unique(types)}}}."
      ), call = file$call)
    }
    if (!all(kept)) {
      inform_user(c(i = "Left out {sum(!kept)} feature{?s} of {.file {file$path}}:
                         {.val {unique(types[!kept])}}."))
    }
    ids <- features[[1]][kept]
    details <- if (length(features) > 1) list(id = ids, symbol = features[[2]][kept])
    list(new_part(
      new_gene_table(ids, details, file$call), seq_along(barcodes),
      cli::format_inline("{.file {file$path}}"),
      function(visit, ...) each_block(function(block) visit(keep_genes(block, kept)), ...)
    ))
  }
  new_cells(length(barcodes), character(), function(name) NULL, parts, function() barcodes)
}
