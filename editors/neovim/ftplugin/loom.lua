-- Settings for a Loom buffer, and the language server.

vim.bo.commentstring = "// %s"
vim.bo.comments = "://"
vim.bo.expandtab = true
vim.bo.shiftwidth = 2

require("loom").attach()
