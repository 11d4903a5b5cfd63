# The user's table of cell annotations, joined to cells.

barcode_columns <- c("barcode", "barcodes", "cell_barcode", "cell", "cell_id")

read_annotations <- function(cell_data, labels, call) {
  if (!is.null(cell_data)) as_table(cell_data, c(labels, barcode_columns), "cell_data", call)
}

# R and pandas save row names as a first column without a name.
annotation_barcodes <- function(table) {
  found <- stats::na.omit(match(c(barcode_columns, "...1"), tolower(names(table))))
  row_names <- .row_names_info(table, 0L)
  c(lapply(found, function(i) as_labels(table[[i]])), if (is.character(row_names)) list(row_names))
}

add_columns <- function(cells, names, column) {
  force_all(names, column)
  own <- cells$column
  cells$columns <- union(cells$columns, names)
  cells$column <- function(name) if (name %in% names) column(name) else own(name)
  cells
}

# A matrix's annotations go by position, unless they name its columns in another order.
align_annotations <- function(cells, table, call) {
  if (nrow(table) != cells$n) {
    abort_input(c(
      "{.arg cell_data} must have a row for each column of {.arg x}.",
      x = "It has {nrow(table)} row{?s}, and {.arg x} has {cells$n} column{?s}.",
      i = "Genes go in the rows of {.arg x}, and cells in its columns; {.fn t} transposes."
    ), call = call)
  }
  ids <- cells$ids()
  for (barcodes in rev(annotation_barcodes(table))) {
    if (is.null(ids) || identical(barcodes, ids)) break
    rows <- match(ids, barcodes)
    if (!anyNA(rows) && !anyDuplicated(rows)) {
      table <- table[rows, , drop = FALSE]
      break
    }
  }
  add_columns(cells, names(table), function(name) table[[name]])
}

# Barcodes repeat between captures, so the key has the file or sample where both sides do.
join_annotations <- function(cells, table, sample, call) {
  shared <- intersect(cells$columns, names(table))
  by <- if ("file" %in% shared) "file" else intersect(sample, shared)
  ids <- cells$ids()
  candidates <- annotation_barcodes(table)
  if (length(candidates) == 0 || is.null(ids)) {
    abort_input(c(
      "{.arg cell_data} is joined by barcode, so the cells need names and it needs a column
       {.val barcode}.",
      i = "Its columns are {.val {few(names(table), 20)}}."
    ), call = call)
  }
  barcodes <- candidates[[which.max(vapply(candidates, function(x) sum(x %in% ids), 0))]]
  own <- c(lapply(by, function(name) as_labels(cells$column(name))), list(ids))
  listed <- c(lapply(unname(table[by]), as_labels), list(barcodes))
  rows <- match_cells(own, listed, c(by, "barcode"), call)
  replaced <- setdiff(shared, by)
  if (length(replaced) > 0) {
    inform_user(c(i = "Taking {.val {few(replaced)}} from {.arg cell_data}."))
  }
  cells$unlisted <- is.na(rows)
  add_columns(cells, setdiff(names(table), by), function(name) table[[name]][rows])
}

#' The row of each cell
#' @param own,listed The columns of the key, for the cells and for the table.
#' @noRd
match_cells <- function(own, listed, key, call) {
  codes <- Reduce(x = Map(c, own, listed), init = 0, function(code, labels) {
    code <- code * length(labels) + match(labels, labels)
    as.double(match(code, code))
  })
  is_own <- seq_along(codes) <= length(own[[1]])
  rows <- match(codes[is_own], codes[!is_own])
  repeated <- which(duplicated(rows, incomparables = NA) |
    codes[is_own] %in% codes[!is_own][duplicated(codes[!is_own])])
  if (length(repeated) > 0) {
    abort_input(c(
      "Cells and {.arg cell_data} must match one to one by {.val {key}}.",
      x = "{length(repeated)} cell{?s} {?is/are} duplicated, such as
           {.val {show_keys(own, repeated)}}.",
      i = "Barcodes repeat between captures: give {.arg cell_data} the sample column, with the
           names of the files, or a column {.val file}."
    ), call = call)
  }
  unused <- which(tabulate(rows, sum(!is_own)) == 0)
  if (all(is.na(rows))) {
    abort_input(c(
      "No cell is in {.arg cell_data}, by {.val {key}}.",
      x = "The cells are like {.val {show_keys(own, seq_along(rows))}}; its rows are like
           {.val {show_keys(listed, unused)}}.",
      i = "Spell both alike. To set the sample of each file, name the paths."
    ), call = call)
  }
  report_unjoined(own, rows, unused)
  rows
}

show_keys <- function(columns, rows) {
  do.call(paste, lapply(columns, `[`, utils::head(rows, 3)))
}

report_unjoined <- function(own, rows, unused) {
  if (length(own) > 1) {
    absent <- setdiff(own[[1]], own[[1]][!is.na(rows)])
    if (length(absent) > 0) warn_user("No cell of {.val {few(absent)}} is in {.arg cell_data}.")
  }
  if (length(unused) > 0) {
    inform_user(c(i = "{length(unused)} row{?s} of {.arg cell_data} match{?es/} no cell."))
  }
}
