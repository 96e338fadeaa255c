autocmd BufRead,BufNewFile *.loom set filetype=loom
autocmd BufRead,BufNewFile *.mlir setfiletype mlir
