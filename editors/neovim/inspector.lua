-- Kernel Inspector's language server, for Neovim 0.7 and later. Copy this file to ~/.config/nvim/plugin/.
-- `vim.g.inspector_command` replaces the command, as in { "inspector", "lsp", "--device", "RTX 4090" }.

local group = vim.api.nvim_create_augroup("KernelInspector", {})
vim.api.nvim_create_autocmd({ "BufRead", "BufNewFile" }, {
  group = group,
  pattern = { "*.cl", "*.opencl" },
  command = "setlocal filetype=opencl syntax=c", -- Neovim takes .cl for Lisp.
})

local client

local function refresh_lenses()
  -- Another server's diagnostics may come before ours has started, and asking for lenses then is an error.
  local ours = client and vim.lsp.get_client_by_id(client)
  if ours and ours.initialized and vim.lsp.buf_is_attached(0, client) then
    vim.lsp.codelens.refresh({ bufnr = 0 })
  end
end

vim.api.nvim_create_autocmd("FileType", {
  group = group,
  pattern = { "cuda", "opencl", "c", "cpp", "python" },
  callback = function(event)
    -- One server serves every project, since it finds each file's settings from the file's path.
    client = client or (vim.lsp.start or vim.lsp.start_client)({
      name = "inspector",
      cmd = vim.g.inspector_command or { "inspector", "lsp" },
      init_options = { besideClangd = vim.fn.executable("clangd") == 1 },
      on_exit = function()
        client = nil
      end,
    })
    if client then
      vim.lsp.buf_attach_client(event.buf, client)
      if vim.lsp.codelens.enable then -- From 0.12 on, Neovim keeps them fresh by itself.
        vim.lsp.codelens.enable(true, { bufnr = event.buf })
      else
        vim.api.nvim_create_autocmd("DiagnosticChanged", { group = group, buffer = event.buf, callback = refresh_lenses })
      end
    end
  end,
})
