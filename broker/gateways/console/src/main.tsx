import { render } from "preact";
import { followTheme } from "./session/theme";
import { AuthGate } from "./shell/auth_gate";
import "./styles/index.css";
import { keepFocus } from "./ui/focus";
import { ignoreRepeats } from "./ui/repeats";

followTheme();
ignoreRepeats();
keepFocus();
render(<AuthGate />, document.body);
