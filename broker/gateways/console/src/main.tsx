import { render } from "preact";
import { followTheme } from "./session/theme";
import { AuthGate } from "./shell/auth_gate";
import "./styles/index.css";

followTheme();
render(<AuthGate />, document.body);
