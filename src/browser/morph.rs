//! Replacing an element's HTML when it has mostly just grown.

use wasm_bindgen::JsCast;
use web_sys::{Element, Node};

/// Nodes are kept up to the first difference, so they are not laid out again and a selection in them holds.
pub fn set_html(element: &Element, html: &str) {
    let Ok(wanted) = element.clone_node() else {
        return;
    };
    wanted.unchecked_ref::<Element>().set_inner_html(html);
    adopt_children(element, &wanted);
}

fn adopt_children(own: &Node, wanted: &Node) {
    let mut old = own.first_child();
    let mut new = wanted.first_child();
    while let (Some(kept), Some(other)) = (&old, &new) {
        if !kept.is_equal_node(Some(other)) {
            if !kept
                .clone_node()
                .is_ok_and(|shell| shell.is_equal_node(other.clone_node().ok().as_ref()))
            {
                break;
            }
            adopt_children(kept, other);
        }
        (old, new) = (kept.next_sibling(), other.next_sibling());
    }
    while let Some(node) = old {
        old = node.next_sibling();
        let _ = own.remove_child(&node);
    }
    while let Some(node) = new {
        new = node.next_sibling();
        let _ = own.append_child(&node);
    }
}
