-- Starts the language server, and attaches it to buffers.

local M = {}

-- One server has all buffers, so that it sees the unsaved text of each.
local function server(program)
  local running = vim.g.loom_lsp_client and vim.lsp.get_client_by_id(vim.g.loom_lsp_client)
  if not running or running.is_stopped() then
    vim.g.loom_lsp_client = vim.lsp.start_client({ name = "loom-lsp", cmd = { program } })
  end
  return vim.g.loom_lsp_client
end

function M.attach()
  local program = vim.g.loom_lsp
  if program == nil then
    program = "loom-lsp"
  end
  if not program then
    return
  end
  if vim.fn.executable(program) == 0 then
    local advice = "put it on $PATH, or set vim.g.loom_lsp to its path or to false"
    vim.notify_once(("Cannot find %s: %s"):format(program, advice), vim.log.levels.WARN)
    return
  end

  if vim.lsp.start then
    vim.lsp.start({ name = "loom-lsp", cmd = { program } }, {
      reuse_client = function(client)
        return client.name == "loom-lsp"
      end,
    })
  else
    -- Neovim 0.7
    vim.lsp.buf_attach_client(0, server(program))
    vim.bo.omnifunc = "v:lua.vim.lsp.omnifunc"
    vim.bo.tagfunc = "v:lua.vim.lsp.tagfunc"
  end
end

return M
