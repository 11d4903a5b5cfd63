# Gene tables, and matching genes between data sets. `gene` is the key; `id` and `symbol` are
# there when the data has them.

# GENCODE's lift37 adds a second version, as in ".15_6".
ensembl_id <- "^(ENS[A-Z]*[0-9]+)(\\.[0-9]+([_-][0-9]+)?)?$"
id_columns <- c(
  "ensembl_id", "ensembl_gene_id", "ensembl", "ensg", "gene_id", "gene_ids", "feature_id", "id"
)
symbol_columns <- c(
  "symbol", "gene_symbol", "gene_symbols", "feature_name", "gene_name", "gene_names", "hgnc_symbol"
)
# Where converters and `reset_index()` leave the names of genes that are numbered.
gene_name_columns <- c(
  "gene", "genes", "name", "names", "feature", "features", "gene_short_name", "var_names", "index",
  "_index"
)

#' @param details A table with a row for each gene, searched for ids and symbols.
#' @noRd
new_gene_table <- function(names, details = NULL, call = caller_env()) {
  id <- gene_detail(details, id_columns)
  symbol <- gene_detail(details, symbol_columns)
  if (is_row_numbers(names) && !identical(id, names)) {
    numbers <- as_labels(names)
    names <- symbol %||% id %||% gene_detail(details, gene_name_columns) %||% numbers
    names <- names %|% (id %||% numbers) %|% numbers
  }
  names <- as_labels(names %||% id %||% symbol)
  if (length(names) == 0 || anyNA(names)) {
    abort_input("Every gene needs a name: set the row names of the counts.", call = call)
  }
  keyed_genes(names, id, symbol)
}

keyed_genes <- function(names, id, symbol) {
  if (mean(grepl(ensembl_id, names)) > 0.5) {
    id <- id %||% if (!is.null(symbol)) names
  } else if (!is.null(id) && !identical(id, names)) {
    symbol <- symbol %||% names
  }
  if (anyDuplicated(names) && is_key(id)) {
    inform_user(c(i = "Some gene names repeat, so genes are keyed by their ids."))
    names <- id
  }
  columns <- list(gene = names, id = id, symbol = symbol)
  tibble::new_tibble(columns[lengths(columns) > 0], nrow = length(names))
}

# Rows may have been filtered since they were numbered, to as few as 2,000 of 80,000 genes.
# Entrez ids are sparser, start at 1 and run into the millions.
is_row_numbers <- function(names) {
  is_number <- function(x) all(grepl("^[0-9]+$", x))
  if (length(names) == 0 || !is_number(names[1]) || !is_number(names)) {
    return(FALSE)
  }
  numbers <- as.numeric(names)
  min(numbers) == 0 || max(numbers) <= max(length(names), min(8e4, 40 * length(names)))
}

counts_from <- function(names, first) {
  length(names) > 1 && names[1] %in% first &&
    identical(names, as.character(as.integer(names[1]) + seq_along(names) - 1L))
}

abort_numbered_genes <- function(call) {
  abort_input(c(
    "The counts cannot be joined, since some have row numbers in place of gene names.",
    i = "Name the genes, or give them a column {.val gene_symbols} or {.val gene_ids}."
  ), call = call)
}

is_key <- function(x) {
  !is.null(x) && !anyDuplicated(x) && !anyNA(x)
}

gene_detail <- function(details, candidates) {
  for (column in stats::na.omit(match(candidates, tolower(names(details))))) {
    values <- details[[column]]
    if (!is_plain_column(values)) next
    # A number called only "id" is a row number, which means nothing in other data.
    is_row_number <- is.numeric(values) && tolower(names(details)[column]) == "id"
    values <- as_labels(values)
    values[values %in% c("", "nan")] <- NA
    if (!any(is_row_number, counts_from(values, 0:1), all(is.na(values)))) {
      return(values)
    }
  }
  NULL
}

check_unique_genes <- function(genes, call = caller_env()) {
  repeated <- unique(genes$gene[duplicated(genes$gene)])
  if (length(repeated) > 0) {
    abort_input(c(
      "Gene names must be unique.",
      x = "{length(repeated)} {?is/are} duplicated: {.val {few(repeated)}}.",
      i = "Use gene ids as row names, or add duplicates up with {.code sum_duplicates = TRUE}."
    ), call = call)
  }
}

#' Find genes in another gene table
#'
#' Ids decide where both sides have them; then come exact names of any kind, then names that
#' differ only in `_` and `-` (which Seurat rewrites) or an Ensembl version. A name that fits
#' several genes matches none.
#' @returns The row of `available` for each row of `wanted`, or NA. The attribute `loose` counts
#'   the matches of the last kind.
#' @noRd
match_genes <- function(wanted, available) {
  if (identical(wanted, available)) {
    return(structure(seq_len(nrow(wanted)), loose = 0L))
  }
  spellings <- list(exact = identity, loose = loose_spelling)
  kinds <- function(genes) intersect(c("id", "gene", "symbol"), names(genes))
  steps <- expand.grid(
    from = kinds(wanted), to = kinds(available), spelling = names(spellings),
    stringsAsFactors = FALSE
  )
  by_id <- steps$from == "id" & steps$to == "id"
  rows <- rep(NA_integer_, nrow(wanted))
  loose <- 0L
  share_ids <- FALSE
  for (i in order(!by_id, steps$spelling, steps$from != steps$to)) {
    spell <- spellings[[steps$spelling[i]]]
    found <- match_once(spell(wanted[[steps$from[i]]]), spell(available[[steps$to[i]]]))
    new <- is.na(rows) & !is.na(found) & !found %in% rows
    # Genes with different ids of one system are different genes, whatever they are called.
    if (share_ids && !by_id[i]) new <- new & (is.na(wanted$id) | is.na(available$id[found]))
    rows[new] <- found[new]
    share_ids <- share_ids || (by_id[i] && any(new))
    loose <- loose + sum(new) * (steps$spelling[i] == "loose")
    if (!anyNA(rows)) break
  }
  structure(rows, loose = loose)
}

loose_spelling <- function(names) {
  chartr("_", "-", sub(ensembl_id, "\\1", names))
}

# `rows` are from `match_genes()`.
report_loose_matches <- function(rows) {
  if (attr(rows, "loose") > 0) {
    inform_user(c(i = "Matched {attr(rows, 'loose')} gene{?s} whose name{?s} differ{?s/} only in
                       {.val _} and {.val -}, or in an Ensembl version."))
  }
}

# Like `match()`, for the names that occur once on each side.
match_once <- function(from, to) {
  found <- match(from, to)
  replace(found, from %in% c(from[duplicated(from)], to[duplicated(to)], NA, ""), NA)
}

#' @returns `genes`, the union of several gene tables, and the `rows` of each table within it.
#' @noRd
unite_genes <- function(tables, call = caller_env()) {
  is_numbered <- function(table) counts_from(table$gene, 0L) && ncol(table) == 1
  if (any(vapply(tables, is_numbered, TRUE)) && length(unique(tables)) > 1) {
    abort_numbered_genes(call)
  }
  genes <- NULL
  rows <- vector("list", length(tables))
  for (i in seq_along(tables)) {
    if (i > 1 && identical(tables[[i]], tables[[i - 1]])) {
      rows[[i]] <- rows[[i - 1]]
      next
    }
    keys <- tables[[i]]$gene
    distinct <- if (anyDuplicated(keys)) tables[[i]][!duplicated(keys), ] else tables[[i]]
    genes <- genes %||% distinct
    found <- as.vector(match_genes(distinct, genes))
    if (all(is.na(found))) {
      abort_input(c(
        "The counts cannot be joined, since they share no gene.",
        x = "Some have {.val {few(genes$gene, 5)}}, others {.val {few(keys, 5)}}.",
        i = "Name genes alike, or give one side both ids and symbols."
      ), call = call)
    }
    new <- is.na(found)
    found[new] <- nrow(genes) + seq_len(sum(new))
    if (!identical(genes, distinct)) genes <- extend_genes(genes, distinct, found, new)
    rows[[i]] <- found[match(keys, distinct$gene)]
  }
  list(genes = genes, rows = rows)
}

# Adds the `new` genes of another table, and the ids and symbols that only it knows.
extend_genes <- function(genes, other, rows, new) {
  # New genes are keyed like the others: by id, or by symbol.
  for (kind in intersect(c("symbol", "id"), intersect(names(genes), names(other)))) {
    if (identical(genes$gene, genes[[kind]])) other$gene <- other[[kind]] %|% other$gene
  }
  genes <- bind_tables(list(genes, other[new, ]))
  for (kind in setdiff(names(other), "gene")) {
    genes[[kind]][rows] <- genes[[kind]][rows] %|% other[[kind]]
  }
  # Two genes that share a key were told apart by their ids.
  clashing <- which(duplicated(genes$gene) & !is.na(genes[["id"]]))
  if (length(clashing) > 0) genes$gene[clashing] <- genes$id[clashing]
  genes
}
