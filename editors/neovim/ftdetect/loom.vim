autocmd BufRead,BufNewFile *.loom set filetype=loom
