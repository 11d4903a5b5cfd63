# The `obs` and `var` tables of .h5ad files, in every encoding that anndata has written.

#' @returns `n` rows, the `columns`, and functions that read one `column(name)` and the `index()`,
#'   which is called `index_name`.
#' @noRd
h5ad_table <- function(file, name) {
  if (!is.null(hdf5_size(file, name))) {
    return(h5ad_compound_table(file, name))
  }
  index_name <- hdf5_attribute(file, name, "_index") %||% "_index"
  if (!is_string(index_name)) abort_unreadable("Its index has no name.", file, name)
  index <- paste0(name, "/", index_name)
  listed <- hdf5_attribute(file, name, "column-order") %||% hdf5_list(file, name)
  n <- h5ad_length(file, index)
  column <- function(column) {
    values <- h5ad_column(file, name, column, n)
    if (length(values) != n || !is_plain_column(values)) {
      abort_unreadable("It has not one value for each row.", file, paste0(name, "/", column))
    }
    values
  }
  list(
    n = n, columns = setdiff(as.character(listed), c("_index", "__categories")), column = column,
    index = function() as_labels(column(index_name)), index_name = index_name
  )
}

h5ad_length <- function(file, name) {
  inner <- intersect(c("values", "codes"), hdf5_list(file, name))
  n <- hdf5_size(file, paste(c(name, inner), collapse = "/"))
  if (length(n) != 1) abort_unreadable("It is not a vector.", file, name)
  check_claimed_length(n, file, name, .Machine$integer.max)
  as.integer(n)
}

# Up to anndata 0.6, a table was one dataset, and its categories were in `uns`.
h5ad_compound_table <- function(file, name) {
  table <- hdf5_read(file, name)
  if (!is.list(table) || length(table) == 0) abort_unreadable("It is not a table.", file, name)
  column <- function(column) {
    categories <- paste0("uns/", column, "_categories")
    if (!is.numeric(table[[column]]) || !hdf5_has(file, categories)) {
      return(table[[column]])
    }
    decode_categories(table[[column]], hdf5_read(file, categories), file, categories)
  }
  list(
    n = length(table[[1]]), columns = names(table)[-1], column = column,
    index = function() as_labels(table[[1]]), index_name = names(table)[1]
  )
}

# anndata 0.7 kept a column's categories beside it; later versions keep them inside it.
h5ad_column <- function(file, table, column, n) {
  name <- paste0(table, "/", column)
  values <- h5ad_vector(file, name, n)
  categories <- paste0(table, "/__categories/", column)
  if (hdf5_has(file, paste0(table, "/__categories")) && hdf5_has(file, categories)) {
    return(decode_categories(values, hdf5_read(file, categories), file, name))
  }
  if (!is.null(hdf5_attribute(file, name, "categories"))) {
    abort_unreadable("It holds codes whose categories are not in the file.", file, name)
  }
  values
}

h5ad_vector <- function(file, name, n) {
  inner <- hdf5_list(file, name)
  read <- function(part, most = n) h5ad_vector(file, paste0(name, "/", part), most)
  if (all(c("codes", "categories") %in% inner)) {
    decode_categories(read("codes"), read("categories", max(n, 1e6)), file, name)
  } else if (all(c("values", "mask") %in% inner)) {
    replace(read("values"), as.logical(read("mask")), NA)
  } else if (length(inner) == 0) {
    hdf5_read(file, name, n)
  } else {
    abort_unreadable("Its encoding is neither plain, categorical nor nullable.", file, name)
  }
}

# Codes count from 0, and -1 is missing.
decode_categories <- function(codes, categories, file, name) {
  valid <- is.numeric(codes) && !anyNA(codes) &&
    min(codes, -1) == -1 && max(codes, -1) < length(categories)
  if (!valid) abort_unreadable("Its codes are out of the range of its categories.", file, name)
  labels <- as_labels(categories)
  levels <- unique(labels[!is.na(labels)])
  new_factor(c(NA, match(labels, levels))[codes + 2L], levels)
}
