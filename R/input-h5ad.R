# AnnData's .h5ad files. Elements are read only when asked for.

h5ad_cells <- function(file, assay) {
  obs <- h5ad_table(file, "obs")
  new_cells(
    obs$n, obs$columns, obs$column, function() list(h5ad_part(file, assay, obs$n)), obs$index,
    embeddings = if_readable(h5ad_embeddings(file)),
    embedding = function(name) h5ad_embedding(file, paste0("obsm/", name), obs$n)
  )
}

# Arrays and data frames. The other groups are sparse matrices.
h5ad_embeddings <- function(file) {
  groups <- hdf5_list(file, "obsm", "groups")
  is_table <- function(name) !is.null(hdf5_attribute(file, paste0("obsm/", name), "_index"))
  c(hdf5_list(file, "obsm", "datasets"), Filter(is_table, groups))
}

h5ad_embedding <- function(file, name, n) {
  size <- hdf5_size(file, name)
  if (is.null(size)) {
    table <- h5ad_table(file, name)
    columns <- lapply(set_names(setdiff(table$columns, table$index_name)), table$column)
    values <- as_numeric_matrix(vctrs::new_data_frame(columns), "embedding", file$call)
    return(`rownames<-`(values, table$index()))
  }
  values <- if (length(size) %in% 1:2 && size[length(size)] == n) hdf5_read(file, name)
  if (!is.numeric(values)) {
    abort_unreadable("It is not a numeric matrix with a row for each cell.", file, name)
  }
  matrix(as.double(values), n, byrow = TRUE)
}

h5ad_part <- function(file, assay, n_cells) {
  matrices <- h5ad_matrices(file)
  chosen <- if (is.null(assay)) {
    find_counts(file, matrices, n_cells)
  } else {
    matrices[match(TRUE, matrices$assay == assay | matrices$name == assay), ]
  }
  if (is.na(chosen$name)) {
    abort_input(c(
      "{.file {file$path}} has no matrix {.val {assay}}.",
      i = "{.arg assay} can be {.or {.val {matrices$assay}}}."
    ), call = file$call)
  }
  origin <- paste0("\"", chosen$assay, "\" of ", quoted_path(file))
  features <- h5ad_features(file, chosen$var)
  counts <- h5ad_counts(file, chosen, n_cells)
  part <- feature_part(features, seq_len(n_cells), origin, counts$each_block, file$call)
  part$add_to <- counts$add_to
  if (is.null(assay) && chosen$var != "var") check_raw_names(part$genes, file)
  part$holds <- function() describe_matrices(file, matrices, n_cells)
  if (is.null(assay)) part$found <- list(assay = chosen$assay, genes = chosen$genes, file = file)
  part
}

# One message for each name of a matrix, however many files have it.
announce_matrices <- function(parts) {
  found <- Filter(length, lapply(parts, `[[`, "found"))
  for (alike in split(found, vapply(found, `[[`, "", "assay"))) {
    genes <- unique(range(vapply(alike, `[[`, 0L, "genes")))
    inform_user(c(i = paste(
      "Using {.val {alike[[1]]$assay}} of",
      if (length(alike) == 1) "{.file {alike[[1]]$file$path}}:" else "{length(alike)} files:",
      paste(genes, collapse = " to "), "{cli::qty(max(genes))}gene{?s}."
    )))
  }
  parts
}

check_raw_names <- function(genes, file) {
  if (counts_from(genes$gene, 0L) && !is_row_numbers(h5ad_table(file, "var")$index())) {
    abort_input(c(
      "The genes of {.val raw} in {.file {file$path}} have row numbers in place of names.",
      i = "Name them in {.code raw.var}, or choose another matrix with {.arg assay}."
    ), call = file$call)
  }
}

# Every matrix, best first: more genes, because size factors need them all; then by name.
h5ad_matrices <- function(file) {
  layers <- hdf5_list(file, "layers")
  matrices <- vctrs::new_data_frame(list(
    assay = c("raw", "raw", "X", layers),
    name = c("raw/X", "raw.X", "X", paste0("layers/", layers, recycle0 = TRUE)),
    var = c("raw/var", "raw.var", rep("var", 1 + length(layers))),
    rank = c(2, 2, 3, ifelse(layers == "counts", 1, 5 - grepl("count|umi|raw", tolower(layers))))
  ))
  is_held <- vapply(matrices$name, hdf5_has, TRUE, file = file)
  # A `raw` that has lost its matrix is damaged, not absent.
  is_held[1] <- length(hdf5_list(file, "raw")) > 0
  matrices <- vctrs::vec_slice(matrices, unname(is_held))
  tables <- unique(matrices$var)
  genes <- vapply(tables, function(var) if_readable(h5ad_table(file, var)$n) %||% NA_integer_, 0L)
  matrices$genes <- unname(genes[matrices$var])
  # In a damaged file, a matrix and its table may disagree, and either may be unreadable.
  rows <- vapply(matrices$name, function(name) c(if_readable(h5ad_shape(file, name)), 0)[1], 0)
  matrices$size <- pmax(matrices$genes, unname(rows)) %|% Inf
  vctrs::vec_slice(matrices, order(-matrices$size, matrices$rank))
}

find_counts <- function(file, matrices, n_cells) {
  kinds <- character()
  for (i in seq_len(nrow(matrices))) {
    kinds[i] <- probe_matrix(file, vctrs::vec_slice(matrices, i), n_cells)
    if (kinds[i] == "counts" && matrices$rank[i] < 4) break
  }
  found <- which(kinds == if ("counts" %in% kinds) "counts" else "fractional")
  refuse <- function(problem, hint) {
    abort_input(c(problem, describe_matrices(file, matrices, n_cells), i = hint), call = file$call)
  }
  # Fewer genes would give other size factors and another model.
  is_damaged <- startsWith(kinds, "unreadable") | (kinds %in% c("missing", "empty") & any(found))
  if (any(is_damaged & matrices$size[seq_along(kinds)] > max(0, matrices$size[found]))) {
    refuse(
      "Cannot read the counts of {.file {file$path}}.",
      "Copy or write the file again, or name a matrix that is whole in {.arg assay}."
    )
  }
  if (length(found) == 0) {
    refuse("Found no raw counts in {.file {file$path}}.", "Use a file that has kept them.")
  }
  # Nothing tells which of layers such as "spliced" and "unspliced" is meant.
  ranks <- matrices$rank[found]
  if (ranks[1] >= 4 && ranks[1] %in% ranks[-1]) {
    refuse("Several layers of {.file {file$path}} hold counts.", "Name one in {.arg assay}.")
  }
  vctrs::vec_slice(matrices, found[1])
}

# A kind from `classify_values()`, "empty", or the reason why the matrix cannot be read.
probe_matrix <- function(file, matrix, n_cells) {
  kinds <- "empty"
  visit <- function(block) {
    seen <- inspect_block(block, file$call)
    if (seen$missing || seen$min < 0 || seen$max > 0) {
      kinds <<- c(classify_values(seen, block), kinds)
    }
  }
  tryCatch(
    {
      kept <- kept_features(feature_types(h5ad_features(file, matrix$var)$details))
      only_genes(h5ad_counts(file, matrix, n_cells)$each_block, kept)(visit, probe = TRUE)
      intersect(names(value_kinds), kinds)[1]
    },
    cellverdict_error = function(error) paste("unreadable.", error$reason %||% error$message)
  )
}

describe_matrices <- function(file, matrices, n_cells) {
  if (nrow(matrices) == 0) {
    return(c(x = "It holds no matrix: neither X, raw nor layers."))
  }
  lines <- vapply(seq_len(nrow(matrices)), function(i) {
    kind <- probe_matrix(file, matrices[i, ], n_cells)
    if (kind %in% names(value_kinds)) kind <- value_kinds[[kind]]
    size <- if (!is.na(matrices$genes[i])) ", {matrices$genes[i]} gene{?s}"
    cli::format_inline(paste0("{.val {matrices$assay[i]}}", size, ": {kind}"))
  }, "")
  set_names(escape_cli(lines), "*")
}

# The numbers of genes and cells.
h5ad_shape <- function(file, name) {
  sparse <- function(attribute) rev(hdf5_attribute(file, name, attribute))
  shape <- hdf5_size(file, name) %||% sparse("shape") %||% sparse("h5sparse_shape")
  if (is.numeric(shape)) as.double(shape)
}

h5ad_counts <- function(file, matrix, n_cells) {
  name <- matrix$name
  size <- c(matrix$genes, n_cells)
  if (!identical(h5ad_shape(file, name), as.double(size))) {
    abort_unreadable("Its shape is not that of its tables of cells and genes.", file, name)
  }
  if (!is.null(hdf5_size(file, name))) {
    return(hdf5_matrix(file, name, size, sparse = FALSE))
  }
  encoding <- hdf5_attribute(file, name, "encoding-type") %||%
    hdf5_attribute(file, name, "h5sparse_format")
  if (!isTRUE(encoding %in% c("csr_matrix", "csc_matrix", "csr", "csc"))) {
    abort_unreadable("It is neither dense, CSR nor CSC.", file, name)
  }
  hdf5_matrix(file, name, size, by_gene = startsWith(encoding, "csc"))
}

# As `feature_part()` takes them.
h5ad_features <- function(file, name) {
  remembered(file, c("features", name), read_h5ad_features(file, name))
}

read_h5ad_features <- function(file, name) {
  var <- h5ad_table(file, name)
  index <- var$index()
  known <- c(id_columns, symbol_columns, type_columns, if (is_row_numbers(index)) gene_name_columns)
  # Concatenating files leaves a copy of each column for each file, as in "feature_types-0".
  columns <- c(var$columns, if (var$index_name != "_index") hdf5_list(file, name))
  stems <- tolower(sub("^(feature_types)-.*", "\\1", columns))
  wanted <- stems %in% known & !duplicated(stems)
  details <- set_names(lapply(columns[wanted], var$column), stems[wanted])
  if (!is_row_numbers(index) || tolower(var$index_name) %in% id_columns) {
    details[[var$index_name]] <- index
  }
  if (name != "var" && is.null(feature_types(details)) && !is_row_numbers(index)) {
    main <- if_readable(h5ad_features(file, "var"))
    details$feature_types <- feature_types(main$details)[match(index, main$names)]
  }
  list(names = index, details = details)
}
