// Tells VS Code how to reach the debug adapter. The adapter itself is in `ciranda`, or in the host.

const vscode = require("vscode");

/** @type {vscode.DebugConfigurationProvider} */
const configurations = {
  resolveDebugConfiguration(folder, configuration) {
    const cwd = folder ? "${workspaceFolder}" : "${fileDirname}";
    // With no launch.json the configuration is empty, and F5 runs the open file.
    const file = { type: "ciranda", request: "launch", name: "Run this file", program: "${file}" };
    const chosen = configuration.request ? configuration : { ...configuration, ...file };
    return chosen.request === "launch" ? { cwd, ...chosen } : chosen;
  },
};

/** @type {vscode.DebugAdapterDescriptorFactory} */
const adapters = {
  createDebugAdapterDescriptor({ configuration }) {
    if (configuration.request === "attach") {
      return new vscode.DebugAdapterServer(configuration.port, configuration.host ?? "127.0.0.1");
    }
    const command = vscode.workspace.getConfiguration("ciranda").get("path", "ciranda");
    return new vscode.DebugAdapterExecutable(command, ["--dap"]);
  },
};

/** @param {vscode.ExtensionContext} context */
exports.activate = (context) => {
  context.subscriptions.push(
    vscode.debug.registerDebugConfigurationProvider("ciranda", configurations),
    vscode.debug.registerDebugAdapterDescriptorFactory("ciranda", adapters),
  );
};
