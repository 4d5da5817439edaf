// OpenCode's hooks are functions of a plug-in. These pass its events to `harvest hook`, in Claude Code's format.
import { execFile } from "node:child_process"

const HARVEST = __HARVEST__
const EDITORS = ["edit", "write", "apply_patch"]

export const Harvest = async ({ directory }) => {
  const ask = (hook, session_id, fields = {}) =>
    new Promise((resolve) => {
      const options = { env: { ...process.env, ...HARVEST.env }, timeout: HARVEST.timeout }
      const child = execFile(HARVEST.command, [...HARVEST.args, hook, "opencode"], options, (_, answer) => {
        try {
          resolve(JSON.parse(answer).hookSpecificOutput)
        } catch {
          resolve({})
        }
      })
      child.stdin?.on("error", () => {}).end(JSON.stringify({ session_id, cwd: directory, ...fields }))
    })

  // The rulebook is in the system prompt, which is not stored: each process asks anew. Subagents have sessions too.
  const rulebooks = new Map()
  const rulebook = (id) => {
    if (!rulebooks.has(id)) rulebooks.set(id, ask("session-start", id, { source: "clear" }))
    return rulebooks.get(id)
  }

  return {
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      const text = sessionID && (await rulebook(sessionID)).additionalContext
      // Each item is sent as a message of its own, and some servers refuse a second system message.
      if (text) system.push([...system.splice(-1), text].join("\n\n"))
    },
    "chat.message": async ({ sessionID }, { message, parts }) => {
      await rulebook(sessionID)
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic)
      const text = (await ask("prompt", sessionID, { prompt: typed.map((part) => part.text).join("\n") })).additionalContext
      if (text) parts.push({ id: `${parts.at(-1).id}h`, sessionID, messageID: message.id, type: "text", text, synthetic: true })
    },
    "tool.execute.before": async ({ tool, sessionID }, { args }) => {
      const hooks = tool === "bash" ? ["guard", "pause"] : EDITORS.includes(tool) ? ["pause"] : []
      for (const hook of hooks.filter((name) => HARVEST.extras.includes(name))) {
        const reason = (await ask(hook, sessionID, { tool_input: args })).permissionDecisionReason
        if (reason) throw new Error(reason)
      }
    },
    "tool.execute.after": async ({ tool, sessionID, args }, result) => {
      if (tool !== "bash" && !EDITORS.includes(tool)) return
      const outcome = result.metadata?.exit ? { error: result.output } : { tool_response: { stdout: result.output } }
      for (const hook of tool === "bash" ? ["failure", "action"] : ["action"]) {
        const text = (await ask(hook, sessionID, { tool_input: args, ...outcome })).additionalContext
        if (text) result.output += `\n\n${text}`
      }
    },
    event: async ({ event }) => {
      if (event.type === "session.compacted") rulebooks.delete(event.properties.sessionID)
    },
    dispose: async () => {
      if (rulebooks.size && HARVEST.extras.includes("session-end")) await ask("session-end", [...rulebooks.keys()][0])
    },
  }
}
