# Gene tables, and matching genes between data sets. `gene` is the key; `id` and `symbol` are
# there when the data has them.

id_columns <- c(
  "id", "gene_id", "gene_ids", "feature_id", "ensembl", "ensembl_id", "ensembl_gene_id", "ensg"
)
symbol_columns <- c(
  "symbol", "gene_symbol", "gene_symbols", "feature_name", "gene_name", "gene_names", "hgnc_symbol"
)

#' @param details A table with a row for each gene, searched for ids and symbols.
#' @noRd
new_gene_table <- function(names, details = NULL, call = caller_env()) {
  find <- function(candidates) {
    found <- which(tolower(names(details)) %in% candidates)
    if (length(found) > 0 && is_plain_column(details[[found[1]]])) as_labels(details[[found[1]]])
  }
  id <- find(id_columns)
  symbol <- find(symbol_columns)
  names <- names %||% id %||% symbol
  if (length(names) == 0 || anyNA(names)) {
    abort_input("Every gene needs a name: set the row names of the counts.", call = call)
  }
  if (anyDuplicated(names) && !is.null(id) && !anyDuplicated(id) && !anyNA(id)) {
    inform_user(c(i = "Some gene names repeat, so genes are keyed by their ids."))
    symbol <- symbol %||% names
    names <- id
  }
  columns <- list(gene = as.vector(names), id = id, symbol = symbol)
  tibble::new_tibble(columns[lengths(columns) > 0], nrow = length(names))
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
  kinds <- function(genes) intersect(c("id", "gene", "symbol"), names(genes))
  pairs <- expand.grid(from = kinds(wanted), to = kinds(available), stringsAsFactors = FALSE)
  rows <- rep(NA_integer_, nrow(wanted))
  try_pairs <- function(spell) {
    for (pair in order(pairs$from != pairs$to)) {
      open <- which(is.na(rows))
      free <- setdiff(seq_len(nrow(available)), rows)
      from <- spell(wanted[[pairs$from[pair]]][open])
      to <- spell(available[[pairs$to[pair]]][free])
      ambiguous <- c(from[duplicated(from)], to[duplicated(to)], NA, "")
      rows[open] <<- free[match(from, to, incomparables = ambiguous)]
    }
    sum(!is.na(rows))
  }
  exact <- try_pairs(identity)
  loosely <- function(x) gsub("_", "-", sub("^(ENS[A-Z]*[0-9]+)\\.[0-9]+$", "\\1", x), fixed = TRUE)
  loose <- try_pairs(loosely) - exact
  structure(rows, loose = loose)
}

#' @returns `genes`, the union of several gene tables, and the `rows` of each table within it.
#' @noRd
unite_genes <- function(tables) {
  genes <- tables[[1]][0, ]
  rows <- vector("list", length(tables))
  for (i in seq_along(tables)) {
    distinct <- tables[[i]][!duplicated(tables[[i]]$gene), ]
    found <- if (i == 1) rep(NA, nrow(distinct)) else as.vector(match_genes(distinct, genes))
    new <- is.na(found)
    found[new] <- nrow(genes) + seq_len(sum(new))
    genes <- bind_tables(list(genes, distinct[new, ]))
    rows[[i]] <- as.integer(found)[match(tables[[i]]$gene, distinct$gene)]
  }
  list(genes = genes, rows = rows)
}
