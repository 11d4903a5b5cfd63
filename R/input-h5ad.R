# AnnData's .h5ad files. Elements are read only when asked for.

h5ad_cells <- function(file, assay) {
  obs <- h5ad_table(file, "obs")
  new_cells(
    obs$n, obs$columns, obs$column, function() list(h5ad_part(file, assay, obs$n)), obs$index,
    embeddings = hdf5_list(file, "obsm", "H5I_DATASET"),
    embedding = function(name) h5ad_embedding(file, paste0("obsm/", name), obs$n)
  )
}

h5ad_embedding <- function(file, name, n) {
  values <- hdf5_read(file, name)
  size <- hdf5_size(file, name)
  if (!is.numeric(values) || length(size) > 2 || size[length(size)] != n) {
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
  origin <- cli::format_inline("{.val {chosen$assay}} of {.file {file$path}}")
  part <- new_part(
    h5ad_genes(file, chosen$var), seq_len(n_cells), origin, h5ad_blocks(file, chosen, n_cells)
  )
  part$holds <- function() describe_matrices(file, matrices, n_cells)
  part
}

# Every matrix, best first: more genes, because size factors need them all; then by name.
h5ad_matrices <- function(file) {
  layers <- hdf5_list(file, "layers")
  matrices <- tibble::tibble(
    assay = c("raw", "raw", "X", layers),
    name = c("raw/X", "raw.X", "X", paste0("layers/", layers, recycle0 = TRUE)),
    var = c("raw/var", "raw.var", rep("var", 1 + length(layers))),
    rank = c(2, 2, 3, ifelse(layers == "counts", 1, 5 - grepl("count|umi|raw", tolower(layers))))
  )
  matrices <- matrices[vapply(matrices$name, hdf5_has, TRUE, file = file), ]
  tables <- unique(matrices$var)
  genes <- vapply(tables, function(var) if_readable(h5ad_table(file, var)$n) %||% 0L, 0L)
  matrices$genes <- unname(genes[matrices$var])
  matrices[order(-matrices$genes, matrices$rank), ]
}

find_counts <- function(file, matrices, n_cells) {
  kinds <- character()
  for (i in seq_len(nrow(matrices))) {
    kinds[i] <- probe_matrix(file, matrices[i, ], n_cells)
    if (kinds[i] == "counts" && matrices$rank[i] < 4) break
  }
  found <- which(kinds == if ("counts" %in% kinds) "counts" else "fractional")
  refuse <- function(problem, hint) {
    abort_input(c(problem, describe_matrices(file, matrices, n_cells), i = hint), call = file$call)
  }
  if (length(found) == 0) {
    refuse("Found no raw counts in {.file {file$path}}.", "Use a file that has kept them.")
  }
  # Nothing tells which of layers such as "spliced" and "unspliced" is meant.
  ranks <- matrices$rank[found]
  if (ranks[1] >= 4 && ranks[1] %in% ranks[-1]) {
    refuse("Several layers of {.file {file$path}} hold counts.", "Name one in {.arg assay}.")
  }
  chosen <- matrices[found[1], ]
  inform_user(c(i = "Using {.val {chosen$assay}} of {.file {file$path}}: {chosen$genes} gene{?s}."))
  chosen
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
      h5ad_blocks(file, matrix, n_cells)(visit, probe = TRUE)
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
    cli::format_inline("{.val {matrices$assay[i]}}, {matrices$genes[i]} gene{?s}: {kind}")
  }, "")
  set_names(escape_cli(lines), "*")
}

h5ad_blocks <- function(file, matrix, n_cells) {
  name <- matrix$name
  size <- c(matrix$genes, n_cells)
  attribute <- function(new, old) {
    hdf5_attribute(file, name, new) %||% hdf5_attribute(file, name, old)
  }
  dense <- hdf5_size(file, name)
  found <- dense %||% rev(attribute("shape", "h5sparse_shape"))
  if (!identical(as.double(found), as.double(size))) {
    abort_unreadable("Its shape is not that of its tables of cells and genes.", file, name)
  }
  if (!is.null(dense)) {
    return(hdf5_dense_blocks(file, name, size))
  }
  encoding <- attribute("encoding-type", "h5sparse_format")
  if (!isTRUE(encoding %in% c("csr_matrix", "csc_matrix", "csr", "csc"))) {
    abort_unreadable("It is neither dense, CSR nor CSC.", file, name)
  }
  hdf5_sparse_blocks(file, name, size, by_gene = startsWith(encoding, "csc"))
}

h5ad_genes <- function(file, name) {
  var <- h5ad_table(file, name)
  wanted <- var$columns[tolower(var$columns) %in% c(id_columns, symbol_columns)]
  details <- lapply(set_names(wanted), function(column) if_readable(var$column(column)))
  index <- var$index()
  details[[var$index_name]] <- index
  new_gene_table(index, details, file$call)
}
