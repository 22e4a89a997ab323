// Starts `inspector lsp`, and starts it again when its settings change.
const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

const LANGUAGES = ["cuda-cpp", "opencl", "c", "cpp", "python"];
const CPP_EXTENSIONS = ["llvm-vs-code-extensions.vscode-clangd", "ms-vscode.cpptools"];

let client;

async function start(watcher) {
  const settings = vscode.workspace.getConfiguration("kernelInspector");
  const device = settings.get("device");
  const server = { command: settings.get("path"), args: ["lsp", ...(device ? [`--device=${device}`] : [])] };
  client = new LanguageClient("kernelInspector", "Kernel Inspector", server, {
    documentSelector: LANGUAGES.map((language) => ({ language, scheme: "file" })),
    initializationOptions: { besideClangd: CPP_EXTENSIONS.some((id) => vscode.extensions.getExtension(id)) },
    synchronize: { fileEvents: watcher },
  });
  await client.start();
}

async function deactivate() {
  if (client?.isRunning()) await client.stop();
}

async function activate(context) {
  const watcher = vscode.workspace.createFileSystemWatcher(
    "**/{inspector.toml,compile_commands.json,*.h,*.hpp,*.cuh,*.clh}",
  );
  const restart = vscode.workspace.onDidChangeConfiguration(async (change) => {
    if (change.affectsConfiguration("kernelInspector")) {
      await deactivate();
      await start(watcher);
    }
  });
  context.subscriptions.push(watcher, restart);
  await start(watcher);
}

module.exports = { activate, deactivate };
