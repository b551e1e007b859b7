#pragma once

namespace torture {

// Lets this process mount file systems that only it and its children see. It becomes the user nobody of a new
// user namespace, since PostgreSQL refuses to run as root. Call it before any thread starts.
void EnterPrivateMountNamespace();

}  // namespace torture
