# Count matrices in HDF5 files, as functions `each_block(visit, probe)`. With `probe`, they visit
# only a few small blocks, enough to tell what kind of values the matrix holds.

#' A group with `data`, `indices` and `indptr`
#' @param size The numbers of genes and cells.
#' @noRd
hdf5_sparse_blocks <- function(file, name, size, by_gene = FALSE) {
  force_all(file, name, size, by_gene)
  within <- function(dataset) paste0(name, "/", dataset)
  function(visit, probe = FALSE, ...) {
    pointers <- hdf5_pointers(file, name, if (by_gene) size else rev(size))
    runs <- seq_len(length(pointers) - 1)
    piece <- pointers[runs] %/% block_size(probe)
    first <- which(!duplicated(piece))
    pieces <- Map(seq.int, first, c(first[-1] - 1L, length(runs))[seq_along(first)])
    with_hdf5_pieces(file, within("data"), "double", function(read, ...) {
      read_values <- read
      with_hdf5_pieces(file, within("indices"), "int", function(read, ...) {
        each_piece(pieces, probe, function(runs) {
          offsets <- pointers[c(runs, runs[length(runs)] + 1)]
          start <- offsets[1] + 1
          count <- offsets[length(offsets)] - offsets[1]
          visit(new_block(
            read_values(start, count),
            genes = if (by_gene) runs else seq_len(size[1]),
            cells = if (by_gene) seq_len(size[2]) else runs,
            indices = as.integer(read(start, count)),
            pointers = as.integer(offsets - offsets[1]),
            by_gene = by_gene
          ))
        })
      })
    })
  }
}

#' The pointers, as doubles: they pass 2^31 in large files
#' @param shape The number of runs, and their length.
#' @noRd
hdf5_pointers <- function(file, name, shape) {
  lengths <- vapply(c("data", "indices", "indptr"), function(dataset) {
    prod(hdf5_size(file, paste0(name, "/", dataset)))
  }, 0)
  if (lengths[1] != lengths[2] || lengths[3] != shape[1] + 1) {
    abort_unreadable("The lengths of its data, indices and pointers disagree.", file, name)
  }
  pointers <- as.double(hdf5_read(file, paste0(name, "/indptr")))
  if (anyNA(pointers) || is.unsorted(pointers) || any(range(pointers) != c(0, lengths[1]))) {
    abort_unreadable("Its pointers do not rise from 0 to the number of values.", file, name)
  }
  if (any(diff(pointers) > max(shape[2], 1e6))) {
    abort_unreadable("Its pointers give a row or column more values than it can hold.", file, name)
  }
  pointers
}

hdf5_dense_blocks <- function(file, name, size) {
  force_all(file, name, size)
  function(visit, probe = FALSE, ...) {
    with_hdf5_pieces(file, name, "double", function(read, chunk) {
      each_piece(tiles(size, if (!probe) chunk, block_size(probe)), probe, function(tile) {
        values <- read(c(tile$genes[1], tile$cells[1]), lengths(tile, use.names = FALSE))
        visit(new_block(values, tile$genes, tile$cells))
      })
    })
  }
}
