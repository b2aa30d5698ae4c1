# Time one R call on one table. Arguments: package, call, input, output, repeats.
arguments <- commandArgs(trailingOnly = TRUE)
suppressMessages(library(arguments[1], character.only = TRUE))
x <- read.csv(arguments[3], stringsAsFactors = TRUE, na.strings = "")
call <- parse(text = arguments[2])

times <- c()
while (length(times) < as.integer(arguments[5]) && sum(times) < 5) {
  set.seed(1)
  start <- Sys.time()
  filled <- suppressWarnings(eval(call, list(x = x)))
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}
write.csv(filled, arguments[4], row.names = FALSE, na = "")
cat("\n", min(times), "\n")
