# Log values of several studies, each with gene shifts of its own. Rows of `effects` are the first
# genes, and its columns the studies.
log_studies <- function(effects, n = 30, n_genes = 200, seed = 1) {
  withr::local_seed(seed)
  meta <- data.frame(
    sample = paste0("s", seq_len(n * ncol(effects))),
    study = rep(LETTERS[seq_len(ncol(effects))], each = n), class = c("healthy", "sick")
  )
  study <- match(meta$study, LETTERS)
  shifts <- matrix(rnorm(n_genes * ncol(effects), 0, 0.2), n_genes)
  x <- runif(n_genes, 5, 10) + shifts[, study] + rnorm(n_genes * nrow(meta), 0, 0.5)
  planted <- seq_len(nrow(effects))
  x[planted, ] <- x[planted, ] + effects[, study] * rep(meta$class == "sick", each = nrow(effects))
  dimnames(x) <- list(paste0("g", seq_len(n_genes)), meta$sample)
  list(x = x, meta = meta)
}

panel_of <- function(data, ...) {
  withr::with_seed(1, quietly(find_panel(data$x, "class", "study", sample_data = data$meta, ...)))
}
