import { render } from "preact";
import { followTheme } from "./session/theme";
import { Entrance } from "./shell/entrance";
import "./styles/index.css";

followTheme();
render(<Entrance />, document.body);
