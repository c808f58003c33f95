import { embedded } from "./embedded.generated.js";
import { compact } from "./quote.js";

/** Shell functions that make work run once. embedded/claims.sh describes the layout. */
export const CLAIMS = compact(embedded["create.sh"] + embedded["claims.sh"]);
