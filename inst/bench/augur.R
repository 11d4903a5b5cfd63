# Augur's procedure for one cell type with two classes, on randomForest. Returns each draw's AUC.
# It leaves out the gene importances that Augur also computes, which we do not.
plain_augur <- function(counts, class, n_subsamples) {
  counts <- as.matrix(counts)
  ratio <- rowMeans(counts) / apply(counts, 1, sd)
  if (nrow(counts) >= 1000) {
    bounds <- quantile(ratio[is.finite(ratio)], c(0.01, 0.99))
    kept <- which(ratio >= bounds[1] & ratio <= bounds[2])
    residuals <- residuals(loess(ratio[kept] ~ log(rowMeans(counts)[kept])))
    counts <- counts[kept[residuals > median(residuals)], ]
  }
  replicate(n_subsamples, {
    cells <- unlist(lapply(split(seq_along(class), class), sample, 20))
    genes <- sample(nrow(counts), if (nrow(counts) >= 1000) nrow(counts) %/% 2 else nrow(counts))
    x <- t(counts[genes, cells])
    x <- x[, colSums(x != rep(x[1, ], each = 40)) > 0]
    y <- factor(class[cells])
    fold <- rep(rep_len(1:3, 20), 2)
    mean(vapply(1:3, function(k) {
      forest <- randomForest::randomForest(x[fold != k, ], y[fold != k], ntree = 100, mtry = 2)
      votes <- split(predict(forest, x[fold == k, ], type = "prob")[, 2], y[fold == k])
      mean(sign(outer(votes[[2]], votes[[1]], "-")) + 1) / 2
    }, 0))
  })
}
