# HDF5 files, through core/src/source/hdf5/. `file` is a list of a `path` and the `call` that errors
# blame. Sizes are in R's order, the reverse of the file's.

# A study may have more files than a process can keep open, so only what was seen of each is kept.
as_hdf5 <- function(file) {
  file$elements <- file$elements %||% utils::hashtab()
  file
}

hdf5_engine <- function(binding, ..., file, name) {
  withCallingHandlers(
    engine(binding, ...),
    rlang_error = function(error) abort_unreadable(error$message, file, if (name != "/") name)
  )
}

#' @returns `NULL` if there is no such element. Else its `size`, its `attributes`, and its `groups`
#'   and `datasets` or the reason why they are `unlisted`.
#' @noRd
# Runs `code` only the first time that a file is asked for `key`.
remembered <- function(file, key, code) {
  value <- utils::gethash(file$elements, key, nomatch = FALSE)
  if (isFALSE(value)) utils::sethash(file$elements, key, value <- code)
  value
}

hdf5_element <- function(file, name) {
  remembered(file, name, {
    hdf5_engine(rs_describe_hdf5, path.expand(file$path), name, file = file, name = name)
  })
}

# An element that is damaged is there all the same.
hdf5_has <- function(file, name) {
  tryCatch(!is.null(hdf5_element(file, name)), cellverdict_unreadable = function(error) TRUE)
}

hdf5_needed <- function(file, name) {
  hdf5_element(file, name) %||% abort_unreadable("It is not in the file.", file, name)
}

# The size of a dataset, or `NULL` for a group.
hdf5_size <- function(file, name) {
  hdf5_needed(file, name)$size
}

# The names in a group; none if there is no such group.
hdf5_list <- function(file, name, kinds = c("groups", "datasets")) {
  element <- hdf5_element(file, name)
  if (!is.null(element$unlisted)) abort_unreadable(element$unlisted, file, if (name != "/") name)
  names <- as.character(unlist(element[kinds], use.names = FALSE))
  if (length(names) > 1) names[order(names, method = "radix")] else names
}

hdf5_attribute <- function(file, name, attribute) {
  hdf5_needed(file, name)$attributes[[attribute]]
}

#' A whole dataset as a vector, or as a list of columns if it is a table
#' @param most The most values that it can have.
#' @noRd
hdf5_read <- function(file, name, most = Inf) {
  check_claimed_length(prod(hdf5_size(file, name)), file, name, most)
  hdf5_engine(rs_read_hdf5, path.expand(file$path), name, file = file, name = name)
}

# A small file can claim any number of values. Real names, labels and coordinates are never more
# than their file has bytes.
check_claimed_length <- function(n, file, name, most = Inf) {
  if (n > most || (n > 1e6 && n > file.size(file$path))) {
    reason <- paste("It claims", big_number(n), "values, more than it can have.")
    abort_unreadable(reason, file, name)
  }
}
